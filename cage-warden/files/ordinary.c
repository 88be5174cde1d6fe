#include "cage-warden/files/ordinary.h"

#include "base/path.h"
#include "base/text.h"
#include "rules/may.h"

enum { LONGEST_KEPT = 1024 };

/* What is remembered cannot go stale: it depends only on the text of the path and on the warden's
 * own rules, which never change. */
const struct rule *ordinary_tree_at(const struct call *call, const char *path)
{
    static _Thread_local struct {
        size_t name; /* where it starts in `path` */
        const struct rule *tree;
        bool has_ordinary_name;
        char path[LONGEST_KEPT];
    } last;
    const struct rules *rules = &call->warden->plan->rules;
    if (!streq(path, last.path)) {
        size_t length = strlen(path), name = (size_t)(path_name(path) - path);
        if (length >= LONGEST_KEPT || !name || name == length)
            return NULL;
        if (name != last.name || memcmp(path, last.path, name) != 0) {
            CTX(cx);
            last.tree = ordinary_tree_over(&cx, rules, path_parent(&cx, path));
        }
        memcpy(last.path, path, length + 1);
        last.name = name;
        last.has_ordinary_name = last.tree && is_ordinary_name(rules, path + name);
    }
    return last.has_ordinary_name ? last.tree : NULL;
}
