/* A rule on a path must also cover its files' other names, and we must see where it leads. */
#include "rules/aliases.h"

#include "base/path.h"
#include "base/text.h"
#include "rules/gather.h"
#include "rules/handoff.h"
#include "rules/may.h"
#include "rules/resolve.h"
#include "rules/unread.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_SEARCHED = 200000, FOLDERS_PER_THREAD = 12, FILES_PER_THREAD = 48 };

static void note_file(struct gatherer *g, const struct rule *rule, const char *path,
                      struct node node)
{
    /* A file of the system's can be changed under no name, and read if it is meant to be. */
    if (node.type == NODE_FILE && node.names > 1 && node.ours)
        PUSH(g->cx, g->linked, {path, node, rule->rights, rule->class});
}

struct folder {
    const char *path;
    const char *named; /* through the links that led here */
    bool files;        /* are checked for hard links */
    folder_entries entries;
};
typedef VEC(struct folder) folders;

struct file {
    const char *path;
    struct node node;
};

struct walk {
    struct gatherer *g;
    const struct rule *rule;
    enum search search;
    folders folders; /* of the next level */
    VEC(struct file) files;
    _Atomic size_t listed; /* entries */
    strings trees;         /* the rule's, and those that links led to */
    strings links;
};

/* A class's place that belongs to the system, such as /etc/ssl/private, is closed on purpose. */
static void note_closed(const struct walk *s, const char *folder, int error)
{
    bool is_systems = s->rule->class != CLASS_NONE && !resolve(s->g, s->rule->path).node.owned;
    if (!is_systems || error != EACCES)
        note_unlisted(s->g, folder, error, s->rule->rights, s->rule->class);
}

/* Agents keep whole checkouts in .claude/worktrees. Each is a repository, and none is settings. */
static bool is_linked_worktree(const struct walk *s, const char *parent, const char *path)
{
    return s->rule->class == CLASS_TRUST_HANDOFF && streq(path_name(parent), "worktrees") &&
           s->g->view->look(path_join(s->g->cx, path, ".git")).type == NODE_FILE;
}

/* Package managers fill these with hard links from their caches. */
static bool holds_packages(const struct walk *s, const char *name)
{
    return s->rule->class != CLASS_NONE &&
           (streq(name, "node_modules") || streq(name, "site-packages"));
}

/* systemd takes only the names of the links there, and finds each unit in its usual folders. */
static bool lists_system_units(const struct walk *s, const char *path)
{
    const char *suffix = strrchr(path_name(path), '.');
    return s->rule->class == CLASS_PERSISTENCE && suffix && streq(suffix, ".wants") &&
           path_below(path, "/etc/systemd");
}

static bool is_skipped(const struct walk *s, const char *path)
{
    if (s->search == SEARCH_ALL_LINKS)
        return false;
    if (s->search == SEARCH_SYMBOLIC_LINKS && strings_have(&s->g->programs, path))
        return true;
    if (lists_system_units(s, path))
        return true;
    const char *name = path_name(path);
    return holds_packages(s, name) || streq(name, ".git") || strings_have(&s->g->skipped, path);
}

static void add_folder(struct walk *s, const struct folder *parent, const char *name,
                       const char *path)
{
    struct ctx *cx = s->g->cx;
    if (s->search == SEARCH_FIRST_LEVEL || is_skipped(s, path))
        return;
    /* Below the state folder lie undo's journals, which are large and link to what they keep. */
    if (s->rule->origin.kind == ORIGIN_LAUNCHER)
        return;
    PUSH(cx, s->folders,
         {path, path_join(cx, parent->named, name),
          .files = parent->files && !holds_packages(s, name)});
}

static bool lies_in_any(const char *path, const strings *trees)
{
    EACH (tree, *trees)
        if (path_within(path, *tree))
            return true;
    return false;
}

static bool lies_in_data_or_programs(const struct gatherer *g, const char *path)
{
    return lies_in_any(path, &g->skipped) || lies_in_any(path, &g->programs);
}

static bool stays_within(const struct resolved *to, const char *tree)
{
    EACH (link, to->links)
        if (!path_within(link->path, tree))
            return false;
    return path_within(to->path, tree) && !to->guessed;
}

/* As ~/.local/bin/tool does after `npm link`. The first link on the way is the one that we found.
 */
static bool leads_to_installed_link(const struct walk *s, const struct resolved *to)
{
    if (s->search == SEARCH_ALL_LINKS || to->links.n < 2)
        return false;
    const char *second = to->links.at[1].path;
    const char *folder = path_parent(s->g->cx, second);
    /* Among programs, only a linked package is the user's project. */
    if (s->search == SEARCH_FIRST_LEVEL && !strstr(second, "/node_modules/"))
        return lies_in_any(folder, &s->g->skipped);
    return lies_in_data_or_programs(s->g, folder);
}

/* Where a link leads belongs to the class too, and so do the links there. The links in a folder of
 * the system's, such as a Nix store, are not the user's doing. */
static void follow_link(struct walk *s, const struct folder *folder, const char *name)
{
    struct ctx *cx = s->g->cx;
    expect_link(&s->g->resolver, folder->path, name);
    struct resolved to = resolve(s->g, path_join(cx, folder->path, name));
    if (leads_to_installed_link(s, &to))
        return;
    if (!stays_within(&to, s->rule->path) || is_inert(s->g->rules, to.path))
        PUSH(cx, s->links, path_join(cx, folder->named, name));
    if (to.node.type != NODE_FOLDER || !to.node.ours || lies_in_any(to.path, &s->trees))
        return;
    if (s->search == SEARCH_SYMBOLIC_LINKS && lies_in_data_or_programs(s->g, to.path))
        return;
    PUSH(cx, s->trees, to.path);
    add_folder(s, folder, name, to.path);
}

/* Git fills each hooks folder with samples, and never runs them. */
static bool runs_nothing(const struct walk *s, const char *path)
{
    const char *suffix = strrchr(path, '.');
    if (s->rule->class != CLASS_TRUST_HANDOFF)
        return false;
    return (suffix && streq(suffix, ".sample")) || is_inert(s->g->rules, path);
}

static void search_entry(struct walk *s, const struct folder *folder,
                         const struct folder_entry *entry)
{
    struct gatherer *g = s->g;
    enum node_type type = entry->type;
    if (type == NODE_LINK && s->rule->class != CLASS_NONE)
        follow_link(s, folder, entry->name);
    if (type == NODE_FOLDER) {
        const char *path = path_join(g->cx, folder->path, entry->name);
        if (!is_linked_worktree(s, folder->path, path))
            add_folder(s, folder, entry->name, path);
    }
    if (type == NODE_FILE && folder->files) {
        const char *path = path_join(g->cx, folder->path, entry->name);
        if (!runs_nothing(s, path))
            PUSH(g->cx, s->files, {.path = path});
    }
    if (type == NODE_BLOCKED)
        note_closed(s, folder->path, EACCES);
}

static void list_folder(struct ctx *cx, void *walk, size_t index)
{
    struct walk *s = walk;
    struct folder *folder = &s->folders.at[index];
    folder->entries = (folder_entries){0};
    size_t listed = s->listed;
    if (listed > MOST_SEARCHED)
        return;
    folder_entries entries = s->g->view->list(cx, folder->path, MOST_SEARCHED - listed + 1);
    if (atomic_fetch_add(&s->listed, entries.n) + entries.n <= MOST_SEARCHED)
        folder->entries = entries;
}

static void list_level(struct ctx *cx, struct walk *s)
{
    const struct tasks tasks = {list_folder, s, s->folders.n, FOLDERS_PER_THREAD};
    size_t before = s->listed;
    s->g->run_tasks(cx, &tasks);
    if (s->listed <= MOST_SEARCHED || tasks.count == 1)
        return;
    /* Which folders come within the limit must not depend on timing. */
    ctx_free(cx);
    s->listed = before;
    run_one_by_one(cx, &tasks);
}

static void look_at_file(struct ctx *cx, void *walk, size_t index)
{
    (void)cx;
    const struct walk *s = walk;
    s->files.at[index].node = s->g->view->look(s->files.at[index].path);
}

/* Level by level, so that the host can be asked about many paths at once. */
static void search_folders(struct walk *s)
{
    struct gatherer *g = s->g;
    while (s->folders.n && s->listed <= MOST_SEARCHED) {
        CTX(brief);
        list_level(&brief, s);
        folders level = s->folders;
        s->folders = (folders){0};
        EACH (folder, level) {
            if (folder->entries.error)
                note_closed(s, folder->path, folder->entries.error);
            EACH (entry, folder->entries)
                search_entry(s, folder, entry);
        }
    }
    if (s->listed > MOST_SEARCHED)
        note_unread(g, s->rule->path, s->rule->rights, s->rule->class,
                    format(g->cx, "has more than %d entries", MOST_SEARCHED));
    g->run_tasks(g->cx, &(struct tasks){look_at_file, s, s->files.n, FILES_PER_THREAD});
    EACH (file, s->files) {
        note_file(g, s->rule, file->path, file->node);
        if (file->node.type == NODE_BLOCKED)
            note_closed(s, path_parent(g->cx, file->path), EACCES);
    }
}

/* Another name for a protected file matters only if something is writable. */
static bool is_worth_searching(const struct gatherer *g, const struct rule *rule)
{
    if (rule->rights & MAY_READ || policy_writes(g->rules->policy))
        return true;
    return g->rules->facts->explains && rule->class != CLASS_NONE;
}

strings find_aliases(struct gatherer *g, const struct rule *rule, enum search search)
{
    struct walk s = {g, rule, .search = search};
    if (rule->type == NODE_FILE)
        note_file(g, rule, rule->path, resolve(g, rule->path).node);
    if (search == SEARCH_NOTHING || is_skipped(&s, rule->path))
        return s.links;
    if (rule->type == NODE_FOLDER && !rule->literal && is_worth_searching(g, rule)) {
        PUSH(g->cx, s.trees, rule->path);
        PUSH(g->cx, s.folders, {rule->path, rule->path, .files = search == SEARCH_ALL_LINKS});
        search_folders(&s);
    }
    return s.links;
}

static int inode_order(const void *left, const void *right)
{
    const struct linked_file *a = left, *b = right;
    if (a->node.device != b->node.device)
        return a->node.device < b->node.device ? -1 : 1;
    return (a->node.inode > b->node.inode) - (a->node.inode < b->node.inode);
}

/* `first` is the first entry of the sorted list that is the same file. */
static bool are_all_names_denied(struct gatherer *g, const struct linked_file *first,
                                 const struct linked_file *file)
{
    strings known = {0};
    const struct linked_file *end = g->linked.at + g->linked.n;
    for (const struct linked_file *other = first; other < end && !inode_order(other, file); other++)
        if ((other->rights & file->rights) == file->rights && !strings_have(&known, other->path))
            PUSH(g->cx, known, other->path);
    return known.n >= file->node.names;
}

static void note_denied_files(struct gatherer *g, bool writes)
{
    if (g->linked.n)
        qsort(g->linked.at, g->linked.n, sizeof *g->linked.at, inode_order);
    const struct linked_file *first = g->linked.at;
    EACH (file, g->linked) {
        if (inode_order(first, file))
            first = file;
        if (!writes && !(file->rights & MAY_READ))
            continue;
        if (!are_all_names_denied(g, first, file) &&
            !rules_waive(g->rules, file->class, file->path))
            PUSH(g->cx, g->rules->denied_files,
                 {file->node.device, file->node.inode, file->rights, file->class, file->path});
    }
}

bool rules_refuse_other_names(struct ctx *cx, const struct rules *rules)
{
    if (!rules->denied_files.n)
        return true;
    const struct denied_file *file = rules->denied_files.at;
    return fail(cx, "hard-link",
                "%s is %s, but has another name that no rule covers; look for it with `find DIR "
                "-samefile %s`, and replace one of the two with a copy",
                file->path, file->rights & MAY_READ ? "hidden" : "protected",
                shell_word(cx, file->path));
}

/* An earlier run could have closed the folder, for this one to open it again. */
static bool check_visible(struct gatherer *g, const struct rule *rule)
{
    const char *folder = rule->path;
    struct node node = {.type = NODE_BLOCKED};
    while (node.type == NODE_BLOCKED && !streq(folder, "/"))
        node = g->view->look(folder = path_parent(g->cx, folder));
    if (!node.ours || node.type != NODE_FOLDER || !allow_over(g->rules, folder, MAY_WRITE))
        return true;
    return fail(g->cx, "missing-path",
                "cannot follow the way to %s, which must be kept from the command; if a folder is "
                "closed, run `chmod u+rx %s`",
                rule->path, shell_word(g->cx, folder));
}

bool check_aliases(struct gatherer *g)
{
    bool writes = false;
    EACH (rule, g->rules->table) {
        writes |= is_writable_tree(rule);
        if (rule->effect == EFFECT_DENY && rule->type == NODE_BLOCKED && !check_visible(g, rule))
            return false;
    }
    note_denied_files(g, writes);
    return true;
}
