/* A rule on a path holds only if its files have no other name, and if we can see where it leads. */
#include "plan/internal.h"

static void note_file(struct gatherer *g, const struct rule *rule, const char *path,
                      struct node node)
{
    /* A file of the system's can be changed under no name, and read if it is meant to be. */
    if (node.type == NODE_FILE && node.names > 1 && node.ours)
        PUSH(g->cx, g->linked, {path, node, rule->rights, rule->class});
}

/* Git fills each hooks folder with these, and never runs them. */
static bool is_sample(const struct rule *rule, const char *name)
{
    const char *suffix = strrchr(name, '.');
    return rule->class == CLASS_TRUST_HANDOFF && suffix && streq(suffix, ".sample");
}

strings survey(struct gatherer *g, const struct rule *rule, struct reach reach)
{
    strings folders = {0}, found = {0};
    if (rule->type == NODE_FILE)
        note_file(g, rule, rule->path, resolve(g, rule->path).node);
    if (rule->type == NODE_FOLDER && !rule->literal)
        PUSH(g->cx, folders, rule->path);
    for (size_t next = 0; next < folders.n && reach.entries; next++) {
        const char *folder = folders.at[next];
        folder_entries entries = g->view->list(g->cx, folder, reach.entries);
        reach.entries -= entries.n;
        EACH (entry, entries) {
            if (entry->type != NODE_LINK &&
                (!reach.deep || (entry->type == NODE_FILE && is_sample(rule, entry->name))))
                continue;
            const char *path = path_join(g->cx, folder, entry->name);
            if (entry->type == NODE_LINK)
                PUSH(g->cx, found, path);
            else if (entry->type == NODE_FILE)
                note_file(g, rule, path, g->view->look(path));
            else if (entry->type == NODE_FOLDER && !streq(entry->name, "worktrees"))
                PUSH(g->cx, folders, path);
        }
    }
    if (!reach.entries && rule->class == CLASS_NONE && rule->type == NODE_FOLDER)
        PUSH(g->cx, g->plan->stricter,
             format(g->cx, "%s is large, so only a part of it is checked for hard links",
                    rule->path));
    return found;
}

static bool check_names(struct gatherer *g, const struct linked_file *file)
{
    strings known = {0};
    EACH (other, g->linked)
        if (other->node.device == file->node.device && other->node.inode == file->node.inode &&
            (other->rights & file->rights) == file->rights && !strings_have(&known, other->path))
            PUSH(g->cx, known, other->path);
    if (known.n >= file->node.names || plan_waives(g->plan, file->class, file->path))
        return true;
    return fail(g->cx, "hard-link",
                "%s is %s, but has another name that no rule covers; look for it with `find DIR "
                "-samefile %s`, and replace one of the two with a copy",
                file->path, file->rights & MAY_READ ? "hidden" : "protected",
                shell_word(g->cx, file->path));
}

/* An earlier run could have closed the folder, for this one to open it again. */
static bool check_visible(struct gatherer *g, const struct rule *rule)
{
    const char *folder = rule->path;
    struct node node = {.type = NODE_BLOCKED};
    while (node.type == NODE_BLOCKED && !streq(folder, "/"))
        node = g->view->look(folder = path_parent(g->cx, folder));
    return !node.ours || node.type != NODE_FOLDER || !allow_over(g->plan, folder, MAY_WRITE) ||
           fail(g->cx, "missing-path",
                "cannot follow the way to %s, which must be kept from the command; if a folder is "
                "closed, run `chmod u+rx %s`",
                rule->path, shell_word(g->cx, folder));
}

bool check_aliases(struct gatherer *g)
{
    bool writes = false;
    EACH (rule, g->plan->rules) {
        writes |= is_writable_tree(rule);
        if (rule->effect == EFFECT_DENY && rule->type == NODE_BLOCKED && !check_visible(g, rule))
            return false;
    }
    EACH (file, g->linked)
        if ((writes || file->rights & MAY_READ) && !check_names(g, file))
            return false;
    return true;
}
