/* Follows a path as the kernel would, noting each link. */
#include "plan/internal.h"

#include <search.h>

enum { MOST_LINKS = 40 };

struct seen {
    const char *path;
    struct node node;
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
    return (struct gatherer){cx, plan, view, own(cx, alloc(cx, 1, sizeof(void *)), forget)};
}

/* The hundreds of paths in a plan share a few folders, so each is looked at once. */
static struct node look_on_the_way(struct gatherer *g, const char *path)
{
    struct seen **found = tfind(&path, g->folders, strings_order);
    if (found)
        return (*found)->node;
    struct seen *seen = alloc(g->cx, 1, sizeof *seen);
    *seen = (struct seen){substring(g->cx, path, strlen(path)), g->view->look(path)};
    tsearch(seen, g->folders, strings_order);
    return seen->node;
}

static void drop_name(char *path)
{
    *strrchr(path, '/') = '\0';
}

struct resolved resolve(struct gatherer *g, const char *path)
{
    struct resolved r = {.node.type = NODE_FOLDER};
    char *done = alloc(g->cx, strlen(path) + 2, 1); /* empty for the root */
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
            continue;
        }
        *(char *)mempcpy(stpcpy(done + strlen(done), "/"), name, length) = '\0';
        if (r.node.type != NODE_FOLDER)
            continue;
        r.node = *path ? look_on_the_way(g, done) : g->view->look(done);
        if (r.node.type != NODE_LINK)
            continue;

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
