#include "cage-warden/git/protected.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/inner/verdicts.h"
#include "judge/store.h"
#include "rules/handoff.h"
#include "rules/may.h"
#include "rules/table.h"

#include <pthread.h>
#include <search.h>

static struct trust_store *store;
static struct rules without_handoff;
static _Thread_local const char *supposed;

static struct {
    pthread_mutex_t mutex;
    struct ctx cx;
    void *paths; /* a tsearch tree */
} made = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static int text_order(const void *a, const void *b)
{
    return strcmp(a, b);
}

void note_made(const char *path)
{
    pthread_mutex_lock(&made.mutex);
    if (!tfind(path, &made.paths, text_order))
        tsearch(format(&made.cx, "%s", path), &made.paths, text_order);
    pthread_mutex_unlock(&made.mutex);
}

bool was_made(const char *path)
{
    pthread_mutex_lock(&made.mutex);
    bool found = tfind(path, &made.paths, text_order);
    pthread_mutex_unlock(&made.mutex);
    return found;
}

void suppose_existing(const char *path)
{
    supposed = path;
}

/* Removing a repository's ".git" does not free the names at its top. */
static struct node look(const char *path)
{
    CTX(cx);
    struct node node = host_view.look(path);
    if (node.type != NODE_MISSING)
        return node;
    if (supposed && !strcasecmp(path, supposed))
        node.type = NODE_FOLDER;
    if (streq(path_name(path), ".git") &&
        trust_read(&cx, store, FORMER_TOPS, path_parent(&cx, path)).n)
        node.type = NODE_FOLDER;
    return node;
}

bool judges_begin(struct ctx *cx, struct warden *w)
{
    static struct view view;
    static struct facts facts;
    static struct plan plan;
    if (!(store = w->trust = trust_store_open(cx, w->run.trust)))
        return false;
    view = host_view;
    view.look = look;
    facts = *w->plan->facts;
    facts.view = &view;
    plan = *w->plan;
    plan.facts = plan.rules.facts = &facts;
    w->plan = &plan;
    without_handoff = plan.rules;
    without_handoff.waived[CLASS_TRUST_HANDOFF] = true;
    return true;
}

bool is_free_folder(struct call *call, const char *folder)
{
    const char *path = path_join(&call->cx, folder, "#");
    struct verdict verdict = rules_may(&call->cx, &call->plan->rules, MAY_WRITE, path);
    return verdict.allowed && !verdict.rule->direct && !in_scratch(verdict);
}

bool is_tree_top(const struct call *call, const char *path)
{
    const struct rule *tree = writable_tree_over(&call->plan->rules, path);
    return tree && streq(tree->path, path);
}

static bool is_marked_git_folder(const struct call *call, const char *path)
{
    return marked(&call->plan->rules, EFFECT_GITDIR, path);
}

/* The nearest folder, from `folder` upwards, that is known to be a repository's top; or NULL. */
static const char *repository_at(struct call *call, const char *folder)
{
    for (;; folder = path_parent(&call->cx, folder)) {
        enum node_type type = look(path_join(&call->cx, folder, ".git")).type;
        if (type != NODE_MISSING && type != NODE_BLOCKED)
            return folder;
        if (type == NODE_BLOCKED || streq(folder, "/"))
            return NULL;
    }
}

/* `start` is the folder at whose top the path is protected by name, or NULL if a rule names it. */
static struct protection as_tracked(struct call *call, const char *path, const char *start)
{
    const char *top = repository_at(call, start ? start : path_parent(&call->cx, path));
    if (!top || strstr(path, "/.git/") || streq(path_name(path), ".git"))
        return (struct protection){NOT_JUDGED};
    bool is_nested = start && !is_tree_top(call, start) && is_free_folder(call, start);
    return (struct protection){TRACKED_FILE, start ? start : top, .removable = is_nested};
}

static enum protected_kind kind_in_git(struct call *call, const char *path)
{
    static const struct {
        const char *name;
        enum protected_kind kind;
    } names[] = {{"config", GIT_CONFIG},       {"config.worktree", GIT_CONFIG},
                 {"commondir", GIT_COMMONDIR}, {"gitdir", GIT_GITDIR},
                 {"hooks", GIT_SUBFOLDER},     {"branches", GIT_SUBFOLDER},
                 {"remotes", GIT_SUBFOLDER},   {".git", DOT_GIT}};
    const char *name = path_name(path), *folder = path_parent(&call->cx, path);
    if (is_free_folder(call, folder)) {
        EACH_OF (known, names)
            if (streq(name, known->name))
                return known->kind;
    } else if (streq(path_name(folder), "hooks") &&
               is_free_folder(call, path_parent(&call->cx, folder))) {
        return is_sample_hook(name) ? GIT_SAMPLE : GIT_HOOK;
    }
    return GIT_OTHER;
}

/* `git worktree prune` takes a worktree that the run cannot see for one that is gone. */
static bool is_worktree_ours(struct call *call, const char *records)
{
    const char *pointer = host_view.read_file(&call->cx, path_join(&call->cx, records, "gitdir"));
    if (!pointer)
        return errno == ENOENT;
    const char *entry = real_path(&call->cx, &host_view, path_join(&call->cx, records, pointer));
    const char *top = path_parent(&call->cx, entry);
    return is_free_folder(call, top) && !is_tree_top(call, top);
}

/* Of a writable tree's own git folder, only submodules and worktrees can be removed. */
static bool is_removable_in(struct call *call, const char *git_folder, const char *path)
{
    struct ctx *cx = &call->cx;
    const char *top =
        streq(path_name(git_folder), ".git") ? path_parent(cx, git_folder) : git_folder;
    if (was_made(git_folder))
        return true;
    for (const char *folder = path; path_below(folder, git_folder);
         folder = path_parent(cx, folder)) {
        if (is_marked_git_folder(call, folder))
            return false;
        if (streq(path_name(path_parent(cx, folder)), "worktrees") &&
            !is_worktree_ours(call, folder))
            return false;
    }
    if (!is_marked_git_folder(call, git_folder) && !is_tree_top(call, top))
        return is_free_folder(call, top);
    return path_below(path, path_join(cx, git_folder, "modules")) ||
           path_below(path, path_join(cx, git_folder, "worktrees"));
}

struct protection protection_of(struct call *call, const char *path)
{
    struct ctx *cx = &call->cx;
    const struct rules *rules = &call->plan->rules;
    struct verdict verdict =
        path ? rules_may(cx, rules, MAY_WRITE, path) : (struct verdict){.allowed = true};
    if (verdict.allowed || verdict.class != CLASS_TRUST_HANDOFF ||
        after(path_name(path), UNPLACED_PREFIX) ||
        !rules_may_change(cx, &without_handoff, CHANGE_PLACE_FILE, path).allowed)
        return (struct protection){NOT_JUDGED};

    struct handoff_causes causes = handoff_causes(cx, rules, path);
    if (causes.top.handoff == HANDOFF_INSIDE)
        return as_tracked(call, path, substring(cx, path, causes.top.length));
    if (causes.git_folder.handoff != HANDOFF_INSIDE)
        return as_tracked(call, path, NULL);
    /* A script or an included file may be called "config", in a folder that the run has dressed up
     * as a git folder. */
    const char *git_folder = substring(cx, path, causes.git_folder.length);
    if (verdict.rule && !streq(path_name(git_folder), ".git") &&
        !is_marked_git_folder(call, git_folder))
        return (struct protection){NOT_JUDGED};
    return (struct protection){kind_in_git(call, path),
                               .removable = is_removable_in(call, git_folder, path)};
}

struct protection exception_for(struct call *call, const char *path)
{
    if (call->inner && path && caller_may(call, MAY_WRITE, path).class != CLASS_TRUST_HANDOFF)
        return (struct protection){NOT_JUDGED};
    return protection_of(call, path);
}
