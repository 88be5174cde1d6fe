#include "cage-warden/files/search.h"

#include "base/path.h"
#include "rules/may.h"

enum { MOST_DEPTH = 256 };

static bool search_folder(const struct search *s, int dir, const char *name,
                          struct searched_folder folder, int depth);

static bool search_entries(const struct search *s, struct searched_folder folder, int depth)
{
    CTX(cx);
    folder.entries = host_view.list(&cx, format(&cx, "self/fd/%d", folder.fd), SIZE_MAX);
    if (folder.entries.error)
        return folder.entries.error == ENOENT; /* it has just been removed */
    if (!s->visit(s, &folder))
        return false;
    EACH (entry, folder.entries) {
        if (entry->type != NODE_FOLDER && entry->type != NODE_BLOCKED)
            continue;
        struct searched_folder below = {.path = path_join(&cx, folder.path, entry->name),
                                        .rest = format(&cx, "%s/%s", folder.rest, entry->name)};
        if (!search_folder(s, folder.fd, entry->name, below, depth + 1))
            return false;
    }
    return true;
}

static bool search_folder(const struct search *s, int dir, const char *name,
                          struct searched_folder folder, int depth)
{
    CTX(cx);
    OWNED int fd = folder.fd = open_direct(dir, name, O_PATH | O_DIRECTORY, 0);
    if (fd < 0)
        return errno == ENOTDIR || errno == ELOOP || errno == ENOENT;
    if (s->enters && !s->enters(s, &folder))
        return true;
    struct stat st;
    if (depth > MOST_DEPTH || fstat(fd, &st) < 0)
        return false;
    /* A folder that the run may have closed is opened for the moment. */
    const struct rules *rules = &s->call->plan->rules;
    const mode_t needed = S_IRUSR | S_IXUSR, mode = st.st_mode & ALLPERMS;
    const char *link = format(&cx, "self/fd/%d", fd);
    bool opened = false;
    if ((mode & needed) != needed &&
        (writable_tree_over(rules, folder.path) || scratch_at(rules, folder.path)))
        opened = chmod(link, mode | needed) == 0;
    bool searched = search_entries(s, folder, depth);
    if (opened)
        chmod(link, mode);
    return searched;
}

bool search_tree(const struct search *s, int dir, const char *name, const char *path)
{
    return search_folder(s, dir, name, (struct searched_folder){.path = path, .rest = ""}, 0);
}
