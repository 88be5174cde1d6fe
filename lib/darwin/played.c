/* Shows another host's files as a Mac would have them, so that a profile can be made there. */
#include "base/data.h"
#include "base/path.h"
#include "base/text.h"
#include "darwin/description.h"
#include "darwin/macos.h"
#include "plan/plan.h"

#include <errno.h>

static bool leads_into_private(const char *path)
{
    return streq(path, "/etc") || streq(path, "/tmp") || streq(path, "/var");
}

static const char *on_host(const char *path)
{
    return path_below(path, "/private") ? path + strlen("/private") : path;
}

/* What every Mac has at `path`, or NODE_MISSING if only the host can tell. */
static enum node_type type_on_every_mac(const char *path)
{
    if (leads_into_private(path))
        return NODE_LINK;
    for (const struct base_list *list = macos_system.bases; list->paths; list++) {
        if (streq(list->paths, "developer.toolchains"))
            continue;
        EACH_IN_DATA (listed, list->paths) {
            if (*listed != '/' || !path_within(listed, path))
                continue;
            if (!streq(listed, path) || list->rights & MAY_EXEC)
                return NODE_FOLDER;
            return list->rights & MAY_WRITE ? NODE_DEVICE : NODE_FILE;
        }
    }
    if (streq(path, "/private/tmp") || streq(path, SEATBELT_CANARY_IN_CAPITALS))
        return NODE_FOLDER;
    return NODE_MISSING;
}

struct node mac_look(const struct view *host, const char *path)
{
    enum node_type type = type_on_every_mac(path);
    if (type != NODE_MISSING || path_within(path, "/proc") || path_within(path, "/sys"))
        return (struct node){.type = type, .public = true};
    return host->look(on_host(path));
}

const char *mac_read_link(struct ctx *cx, const struct view *host, const char *path)
{
    return leads_into_private(path) ? format(cx, "private%s", path)
                                    : host->read_link(cx, on_host(path));
}

const char *mac_read_file(struct ctx *cx, const struct view *host, const char *path)
{
    if (!path_within(path, "/proc"))
        return host->read_file(cx, on_host(path));
    errno = ENOENT;
    return NULL;
}

folder_entries mac_list(struct ctx *cx, const struct view *host, const char *path, size_t most)
{
    return type_on_every_mac(path) == NODE_MISSING ? host->list(cx, on_host(path), most)
                                                   : (folder_entries){0};
}

/* Not every volume does. On one that does not, another case names another file. */
bool mac_folds_case(struct ctx *cx, const char *path)
{
    (void)cx, (void)path;
    return true;
}
