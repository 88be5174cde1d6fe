/* Follows a path as the kernel would, noting each link. */
#include "plan/internal.h"

#include <search.h>

enum { MOST_LINKS = 40, QUESTIONS_BEFORE_LISTING = 6, MOST_LISTED = 400 };

struct seen {
    const char *path;
    struct node node;
    unsigned questions;
    bool listed;
    folder_entries entries; /* all of them, or none */
};

static void keep(void *item)
{
    (void)item;
}

static void forget(void *tree)
{
    tdestroy(*(void **)tree, keep);
}

struct gatherer gatherer(struct ctx *cx, struct plan *plan, const struct view *view)
{
    return (struct gatherer){cx, plan, view,
                             .folders = own(cx, alloc(cx, 1, sizeof(void *)), forget)};
}

static struct seen *recall(const struct gatherer *g, const char *path)
{
    struct seen **found = tfind(&path, g->folders, strings_order);
    return found ? *found : NULL;
}

folder_entries entries_of(struct gatherer *g, const char *path)
{
    struct seen *folder = recall(g, path);
    if (!folder)
        return g->view->list(g->cx, path, SIZE_MAX);
    if (!folder->entries.n)
        folder->entries = g->view->list(g->cx, path, SIZE_MAX);
    return folder->entries;
}

/* Once a folder has been asked for many names, its listing says which are missing. That holds only
 * on the plain file systems, which are also those that do not fold case. */
static struct node look_in(struct gatherer *g, struct seen *folder, const char *path)
{
    if (folder && ++folder->questions == QUESTIONS_BEFORE_LISTING &&
        !g->view->folds_case(g->cx, path) && g->view->look(path).type != NODE_BLOCKED) {
        if (!folder->entries.n)
            folder->entries = g->view->list(g->cx, folder->path, MOST_LISTED);
        folder->entries.n = folder->entries.n == MOST_LISTED ? 0 : folder->entries.n;
        folder->listed = folder->entries.n && folder->entries.n < MOST_LISTED;
    }
    const char *name = path_name(path);
    bool missing = folder && folder->listed;
    for (size_t i = 0; missing && i < folder->entries.n; i++)
        missing = *folder->entries.at[i].name != *name || !streq(folder->entries.at[i].name, name);
    return missing ? (struct node){.type = NODE_MISSING} : g->view->look(path);
}

/* The hundreds of paths in a plan share a few folders, so each is looked at once. */
static struct seen *look_on_the_way(struct gatherer *g, struct seen *folder, const char *path)
{
    struct seen *seen = recall(g, path);
    if (seen)
        return seen;
    seen = alloc(g->cx, 1, sizeof *seen);
    seen->path = substring(g->cx, path, strlen(path));
    seen->node = look_in(g, folder, path);
    tsearch(seen, g->folders, strings_order);
    return seen;
}

static void drop_name(char *path)
{
    *strrchr(path, '/') = '\0';
}

struct resolved resolve(struct gatherer *g, const char *path)
{
    struct resolved r = {.node.type = NODE_FOLDER};
    char *done = alloc(g->cx, strlen(path) + 2, 1); /* empty for the root */
    size_t known = (size_t)(path_name(path) - path);
    struct seen *folder = known > 1 ? recall(g, memcpy(done, path, known - 1)) : NULL;
    if (folder && folder->node.type != NODE_LINK) {
        r.node = folder->node;
        path += known;
    } else {
        folder = NULL;
        *done = '\0';
    }
    while (*(path += strspn(path, "/"))) {
        const char *name = path;
        size_t length = strcspn(path, "/");
        path += length;
        if (length == 1 && *name == '.')
            continue;
        if (r.node.type != NODE_FOLDER && r.node.type != NODE_BLOCKED)
            r.node = (struct node){.type = NODE_MISSING};
        if (length == 2 && after(name, "..")) {
            if (*done)
                drop_name(done);
            folder = NULL;
            continue;
        }
        *(char *)mempcpy(stpcpy(done + strlen(done), "/"), name, length) = '\0';
        if (r.node.type != NODE_FOLDER)
            continue;
        r.node =
            *path ? (folder = look_on_the_way(g, folder, done))->node : look_in(g, folder, done);
        if (r.node.type != NODE_LINK)
            continue;

        folder = NULL;
        const char *target = r.links.n < MOST_LINKS ? g->view->read_link(g->cx, done) : NULL;
        r.node = (struct node){.type = target ? NODE_FOLDER : NODE_BLOCKED};
        if (!target)
            continue;
        PUSH(g->cx, r.links, {substring(g->cx, done, strlen(done)), target});
        path = format(g->cx, "%s%s", target, path);
        char *longer = alloc(g->cx, strlen(done) + strlen(path) + 2, 1);
        drop_name(done);
        stpcpy(longer, *target == '/' ? "" : done);
        done = longer;
    }
    r.path = *done ? done : "/";
    return r;
}

const char *plan_real_path(struct ctx *cx, const struct view *view, const char *path)
{
    struct gatherer g = gatherer(cx, NULL, view);
    return resolve(&g, path).path;
}
