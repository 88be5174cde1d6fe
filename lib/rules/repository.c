#include "rules/repository.h"

#include "base/path.h"
#include "base/text.h"
#include "rules/homes.h"

static bool is_top(struct ctx *cx, const struct facts *facts, const char *folder)
{
    struct node git = facts->view->look(path_join(cx, folder, ".git"));
    return (git.type == NODE_FOLDER || git.type == NODE_FILE) && git.owned;
}

const char *repository_of(struct ctx *cx, const struct facts *facts, const char *folder)
{
    if (is_top(cx, facts, folder))
        return folder;
    for (const char *top = path_parent(cx, folder); !streq(top, "/"); top = path_parent(cx, top))
        if (is_top(cx, facts, top))
            return holds_a_home(cx, facts, top) ? folder : top;
    return folder;
}
