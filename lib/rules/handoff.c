/* The part of the trust-handoff class that goes by name, so that it holds for files that do not
 * exist yet and for repositories that nobody has searched for. */
#include "rules/handoff.h"

#include "base/path.h"
#include "base/text.h"
#include "rules/listing.h"
#include "rules/lists.h"
#include "rules/may.h"
#include "rules/table.h"

const char *const gitdir_names[] = {
    "hooks", "config", "config.worktree", "commondir", "gitdir", "lazygit.yml", NULL};

struct question {
    struct ctx *cx;
    const struct rules *rules;
    const char *path;
    const struct rule *nearest;
};

/* Whether the name at `at`, a place in a path, fits the first name of `pattern` in any case. */
static bool may_be(const char *at, const char *pattern)
{
    if (*pattern != '*' && !same_initial(pattern, at))
        return false;
    return name_matches(pattern, at, strncasecmp);
}

/* The same, as the file system compares. may_start_handoff must know each pattern used here. */
static bool is(const struct question *q, const char *at, const char *pattern)
{
    if (!may_be(at, pattern))
        return false;
    return name_matches(pattern, at, strncmp) || q->rules->facts->view->folds_case(q->cx, q->path);
}

static const char *next_name(const char *at)
{
    const char *slash = strchr(at, '/');
    return slash ? slash + 1 : NULL;
}

/* What lies under `name` in the folder that holds the name at `at`. */
static enum node_type beside(const struct question *q, const char *at, const char *name)
{
    const char *sibling =
        concatenated(q->cx, substring(q->cx, q->path, (size_t)(at - q->path)), name);
    return q->rules->facts->view->look(sibling).type;
}

static bool is_gitdir_name(const struct question *q, const char *at)
{
    for (const char *const *name = gitdir_names; *name; name++)
        if (is(q, at, *name))
            return true;
    return false;
}

/* Such a system can neither look at what lies beside a name, nor judge what a file holds. */
static bool goes_by_names_alone(const struct rules *rules)
{
    return rules->name_checks.handoff_at_any_depth;
}

static bool has_beside(const struct question *q, const char *at, const char *name)
{
    return beside(q, at, name) != NODE_MISSING;
}

/* Whether git would take the folder that holds the name at `at` for a git folder. The one that a
 * worktree's "commondir" leads to needs no HEAD. */
static bool lies_in_git_folder(const struct question *q, const char *at)
{
    if (goes_by_names_alone(q->rules))
        return false;
    bool has_head = has_beside(q, at, "HEAD");
    if (has_head && has_beside(q, at, "commondir"))
        return true;
    if (!has_head && !has_beside(q, at, "worktrees"))
        return false;
    return has_beside(q, at, "objects") && has_beside(q, at, "refs");
}

/* `at` is what follows a git folder. */
static enum handoff in_gitdir(const struct question *q, const char *at)
{
    if (is_gitdir_name(q, at))
        return HANDOFF_INSIDE;
    if (!is(q, at, "modules") && !is(q, at, "worktrees"))
        return HANDOFF_NONE;
    if (!next_name(at))
        return HANDOFF_PREFIX;
    /* A submodule's name may hold slashes, so its git folder can be at any depth. A part of a git
     * folder is enough here, since the user would mend the rest. */
    const char *in_worktree = is(q, at, "worktrees") ? next_name(next_name(at)) : NULL;
    while ((at = next_name(at))) {
        if (!is_gitdir_name(q, at))
            continue;
        if (at == in_worktree || goes_by_names_alone(q->rules))
            return HANDOFF_INSIDE;
        if (has_beside(q, at, "objects") || has_beside(q, at, "refs"))
            return HANDOFF_INSIDE;
    }
    return HANDOFF_NEAR;
}

/* The files in these give a remote its URL. */
static bool names_remotes(const struct question *q, const char *at)
{
    return !goes_by_names_alone(q->rules) && (is(q, at, "remotes") || is(q, at, "branches"));
}

/* What a protected relative path says, if it counts from the folder that holds the name at `at`. */
static enum handoff as_protected(const struct question *q, const char *at, const char *protected)
{
    for (; at && protected && is(q, at, protected); protected = next_name(protected))
        at = next_name(at);
    if (!protected)
        return HANDOFF_INSIDE;
    return at ? HANDOFF_NONE : HANDOFF_PREFIX;
}

/* What the paths in git's settings say, if they count from the folder that holds `start`. */
static enum handoff as_top_path(const struct question *q, const char *start)
{
    enum handoff found = HANDOFF_NONE;
    EACH (path, q->rules->top_paths) {
        if (streq(*path, ".git/hooks"))
            continue;
        enum handoff handoff = as_protected(q, start, *path);
        if (handoff == HANDOFF_INSIDE)
            return handoff;
        if (handoff)
            found = HANDOFF_NEAR;
    }
    return found;
}

/* Whether the path ends in an inert file, whose folder's name is at `at`. */
static bool starts_inert(const struct rules *rules, const char *at)
{
    const char *below = next_name(at);
    if (!below || next_name(below) || goes_by_names_alone(rules))
        return false;
    for (const char *const *name = inert_names; *name; name++)
        if (name_matches(*name, at, strncmp) && name_matches(next_name(*name), below, strncmp))
            return true;
    return false;
}

/* gitoxide, and so Jujutsu, adds a pointer to the manual. */
bool is_sample_hook(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return (suffix && streq(suffix, ".sample")) || streq(name, "docs.url");
}

bool is_inert(const struct rules *rules, const char *path)
{
    for (const char *at = path; at; at = next_name(at))
        if (starts_inert(rules, at))
            return true;
    return false;
}

const char *inert_file_in(const char *name)
{
    for (const char *const *inert = inert_names; *inert; inert++)
        if (name_matches(*inert, name, strncmp))
            return next_name(*inert);
    return NULL;
}

/* Every change to a file comes by here, so only the names that start like it are compared. */
enum { SORTED_BYTES = 2 };

static bool starts_alike(const char *name, const char *at)
{
    return name && !strncasecmp(name, at, SORTED_BYTES);
}

static const char *const *first_alike(const char *at)
{
    size_t low = 0, high = handoff_name_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strncasecmp(handoff_names[middle], at, SORTED_BYTES) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return &handoff_names[low];
}

static enum handoff worse(enum handoff a, enum handoff b)
{
    return a > b ? a : b;
}

static enum handoff as_top_name(const struct question *q, const char *at)
{
    enum handoff found = HANDOFF_NONE;
    for (const char *const *name = first_alike(at); starts_alike(*name, at); name++)
        found = worse(found, as_protected(q, at, *name));
    if (found == HANDOFF_INSIDE)
        return starts_inert(q->rules, at) ? HANDOFF_NEAR : found;
    /* A file that stands for a tool's folder, as .jj/repo can, says where that folder is. */
    if (found && next_name(at) && !goes_by_names_alone(q->rules) &&
        q->rules->facts->view->look(q->path).type == NODE_FILE)
        return HANDOFF_INSIDE;
    for (const char *const *name = plain_file_names; *name && !next_name(at); name++)
        if (is(q, at, *name))
            return HANDOFF_NEAR;
    return found;
}

/* These two ask about the first `length` bytes of the path. */
static bool is_writable_top(const struct question *q, size_t length)
{
    for (const struct rule *rule = q->nearest; rule; rule = next_over(q->rules, rule))
        if (rule->length == length && is_writable_tree(rule))
            return true;
    return false;
}

static bool is_gitdir(const struct question *q, size_t length)
{
    for (const struct rule *rule = q->nearest; rule; rule = next_over(q->rules, rule))
        if (rule->length == length && rule->effect == EFFECT_GITDIR &&
            !strncmp(rule->path, q->path, length))
            return true;
    return false;
}

/* The length of the path of the folder that holds the name at `at`. */
static size_t folder_length(const char *path, const char *at)
{
    return at == path + 1 ? 1 : (size_t)(at - path - 1);
}

enum handoff handoff_at_any_depth(struct ctx *cx, const struct rules *rules, const char *path)
{
    const struct question q = {cx, rules, path, first_over(rules, path)};
    enum handoff found = HANDOFF_NONE;
    bool in_tree = false, in_git = false;
    for (const char *at = path + 1; at && *at; at = next_name(at)) {
        size_t folder = folder_length(path, at);
        in_tree |= is_writable_top(&q, folder);
        in_git |= is_gitdir(&q, folder) || is(&q, at, ".git");
        if (in_tree && !(in_git && is(&q, at, "HEAD")))
            found = worse(found, as_top_name(&q, at));
    }
    return found;
}

bool is_git_folder(struct ctx *cx, const struct rules *rules, const char *folder)
{
    const struct question q = {cx, rules, path_join(cx, folder, "#"), NULL};
    return lies_in_git_folder(&q, path_name(q.path));
}

/* The length of the path of the outermost git folder above the name at `end`, or 0. */
static size_t git_folder_above(const struct question *q, const char *end)
{
    bool in_dot_git = false;
    for (const char *at = q->path + 1; at && at <= end; at = next_name(at)) {
        size_t folder = folder_length(q->path, at);
        if (in_dot_git || is_gitdir(q, folder) || lies_in_git_folder(q, at))
            return folder;
        in_dot_git = is(q, at, ".git");
    }
    return 0;
}

bool lies_below_git_folder(struct ctx *cx, const struct rules *rules, const char *path)
{
    const struct question q = {cx, rules, path, first_over(rules, path)};
    return git_folder_above(&q, path_name(path));
}

static void add_cause(struct handoff_cause *cause, enum handoff handoff, size_t length)
{
    if (handoff > cause->handoff)
        *cause = (struct handoff_cause){handoff, length};
}

struct handoff_causes handoff_causes(struct ctx *cx, const struct rules *rules, const char *path)
{
    const struct question q = {cx, rules, path, first_over(rules, path)};
    struct handoff_causes causes = {0};
    if (is_gitdir(&q, strlen(path)))
        add_cause(&causes.git_folder, HANDOFF_PREFIX, strlen(path));
    bool in_dot_git = false;
    for (const char *at = path + 1; at && *at; at = next_name(at)) {
        size_t folder = folder_length(path, at);
        bool is_marked = is_gitdir(&q, folder);
        /* In a git folder, git runs programs from wherever it was started. */
        enum handoff by_settings = as_top_path(&q, at);
        size_t git_folder = by_settings ? git_folder_above(&q, at) : 0;
        if (git_folder)
            add_cause(&causes.git_folder, by_settings, git_folder);
        enum handoff in_git = names_remotes(&q, at) ? HANDOFF_INSIDE : in_gitdir(&q, at);
        if (in_git && (in_dot_git || is_marked || lies_in_git_folder(&q, at)))
            add_cause(&causes.git_folder, in_git, folder);
        in_dot_git = is(&q, at, ".git");
        if (in_dot_git && !next_name(at))
            add_cause(&causes.git_folder, HANDOFF_INSIDE, strlen(path));
        if (is_marked)
            continue;
        /* A repository that the policy names is a fresh start: agents keep worktrees in .claude. */
        if (causes.top.handoff == HANDOFF_INSIDE && is_writable_top(&q, folder) &&
            beside(&q, at, ".git") == NODE_FILE)
            causes.top.handoff = HANDOFF_NONE;
        enum handoff named = worse(as_top_name(&q, at), by_settings);
        if (named && (is_writable_top(&q, folder) || has_beside(&q, at, ".git")))
            add_cause(&causes.top, named, folder);
    }
    return causes;
}

enum handoff handoff_at(struct ctx *cx, const struct rules *rules, const char *path)
{
    if (after(path_name(path), UNPLACED_PREFIX))
        return HANDOFF_INSIDE;
    struct handoff_causes causes = handoff_causes(cx, rules, path);
    enum handoff found = worse(causes.git_folder.handoff, causes.top.handoff);
    if (goes_by_names_alone(rules))
        found = worse(found, rules->name_checks.handoff_at_any_depth(cx, rules, path));
    return found;
}

static bool fits_any(const char *at, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (may_be(at, *patterns))
            return true;
    return false;
}

bool may_start_handoff(const struct rules *rules, const char *at)
{
    static const char *const git_names[] = {".git",    "modules",  "worktrees",
                                            "remotes", "branches", NULL};
    if (after(at, UNPLACED_PREFIX) || fits_any(at, git_names) || fits_any(at, gitdir_names))
        return true;
    if (fits_any(at, plain_file_names) || fits_any(at, inert_names))
        return true;
    EACH (path, rules->top_paths)
        if (may_be(at, *path))
            return true;
    for (const char *const *name = first_alike(at); starts_alike(*name, at); name++)
        if (may_be(at, *name))
            return true;
    return false;
}

bool starts_handoff_name(struct ctx *cx, const struct rules *rules, const char *path)
{
    const struct question q = {cx, rules, path, first_over(rules, path)};
    for (const struct rule *rule = q.nearest; rule; rule = next_over(rules, rule))
        if (rule->effect == EFFECT_GITDIR)
            return false;
    for (const char *at = path + 1; at; at = next_name(at))
        if (is(&q, at, ".git"))
            return false;
    return as_top_name(&q, path_name(path)) != HANDOFF_NONE && !as_top_path(&q, path_name(path));
}

/* Whether the path from `at` on lies in a listed name, or ends on the way to one. */
static bool meets_top_name(const char *start)
{
    for (const char *const *name = first_alike(start); starts_alike(*name, start); name++) {
        const char *at = start, *listed = *name;
        for (; at && listed && may_be(at, listed); listed = next_name(listed))
            at = next_name(at);
        if (!at || !listed)
            return true;
    }
    return false;
}

bool passes_handoff_name(const char *rest)
{
    for (const char *at = rest; at; at = next_name(at))
        if (name_matches(".git", at, strncasecmp) || meets_top_name(at))
            return true;
    return false;
}
