#include "cagectl/trust/trust.h"

enum { MOST_COMMITS = 1000, SHORT_ID = 12 };

struct search {
    struct ctx *cx;
    struct git *git;
    commits *found;
    strings branches; /* the ids of the local ones */
};

static bool is_found(const struct search *s, const char *id)
{
    EACH (commit, *s->found)
        if (streq(commit->id, id))
            return true;
    return false;
}

static bool list_commits(struct search *s, const char *walk_option, strings revisions,
                         const char *what, strings *ids)
{
    PUSH(s->cx, revisions, "--");
    const char *limit = format(s->cx, "--max-count=%d", MOST_COMMITS + 1);
    if (!git_run(s->cx, s->git, WORDS("rev-list", limit, walk_option, "--end-of-options"),
                 &revisions, '\n', ids))
        return false;
    if (ids->n > MOST_COMMITS) {
        ids->n = MOST_COMMITS;
        remark("of %s, only the newest %d commits are searched; name a range for others", what,
               MOST_COMMITS);
    }
    return true;
}

static strings only(struct ctx *cx, const char *text)
{
    strings list = {0};
    PUSH(cx, list, text);
    return list;
}

static void add_unnamed(struct search *s, const strings *ids)
{
    EACH (id, *ids)
        if (!is_found(s, *id))
            PUSH(s->cx, *s->found, {*id, .name = format(s->cx, "%.*s", SHORT_ID, *id)});
}

/* A range is walked in spite of --no-walk. */
static bool add_revision(struct search *s, const char *revision)
{
    if (!*revision || strchr("-^", *revision))
        return fail(s->cx, "usage", "\"%s\" is no revision or range", revision);
    strings ids;
    if (!list_commits(s, "--no-walk", only(s->cx, revision), revision, &ids))
        return false;
    if (!ids.n)
        remark("%s names no commit", revision);
    if (ids.n == 1)
        PUSH(s->cx, *s->found, {*ids.at, .name = revision});
    else
        add_unnamed(s, &ids);
    return true;
}

static bool add_range(struct search *s, strings revisions, const char *what)
{
    strings ids;
    if (!list_commits(s, "--do-walk", revisions, what, &ids))
        return false;
    add_unnamed(s, &ids);
    return true;
}

/* The commit's id, or NULL if there is none. */
static const char *commit_named(struct search *s, const char *name)
{
    return git_read(s->cx, s->git, format(s->cx, "%s^{commit}", name)).id;
}

/* A stash is a commit of the work tree. Its second parent is the index, and its third, if it has
 * one, holds the untracked files. */
static bool add_stashes(struct search *s)
{
    strings ids;
    if (!git_run(s->cx, s->git, WORDS("rev-list", "--walk-reflogs", "refs/stash", "--"), NULL, '\n',
                 &ids))
        return false;
    for (size_t i = 0; i < ids.n; i++) {
        const char *name = format(s->cx, "stash@{%zu}", i);
        const char *index = commit_named(s, format(s->cx, "%s^2", ids.at[i]));
        const char *untracked = commit_named(s, format(s->cx, "%s^3", ids.at[i]));
        PUSH(s->cx, *s->found, {ids.at[i], .name = name});
        if (index)
            PUSH(s->cx, *s->found, {index, .name = name});
        if (untracked)
            PUSH(s->cx, *s->found, {untracked, name, .is_partial = true});
    }
    return true;
}

static bool add_tips(struct search *s)
{
    strings lines;
    if (!git_run(s->cx, s->git,
                 WORDS("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads",
                       "refs/remotes", "refs/stash"),
                 NULL, '\n', &lines))
        return false;
    EACH (line, lines) {
        const char *id = substring(s->cx, *line, strcspn(*line, " ")), *ref = *line + strlen(id);
        const char *local = after(ref, " refs/heads/"), *remote = after(ref, " refs/remotes/");
        if (local) {
            PUSH(s->cx, s->branches, id);
            PUSH(s->cx, *s->found, {id, .name = local});
        }
        if (remote)
            PUSH(s->cx, *s->found, {id, .name = remote});
        if (streq(ref, " refs/stash") && !add_stashes(s))
            return false;
    }
    return true;
}

static bool add_commits_beyond_head(struct search *s, const char *head)
{
    strings revisions = only(s->cx, concatenated(s->cx, "^", head));
    EACH (branch, s->branches)
        PUSH(s->cx, revisions, *branch);
    return add_range(s, revisions, "what the branches have beyond HEAD");
}

/* A rebase of HEAD applies these again. git fails where there is no upstream, or no base. */
static bool add_commits_beyond_branches(struct search *s, const char *head)
{
    strings upstream, bases;
    git_run(s->cx, s->git, WORDS("rev-parse", "--verify", "@{upstream}"), NULL, '\n', &upstream);
    EACH (id, upstream)
        PUSH(s->cx, s->branches, *id);
    git_run(s->cx, s->git, WORDS("merge-base", "--octopus", head), &s->branches, '\n', &bases);
    strings revisions = only(s->cx, head);
    EACH (base, bases)
        PUSH(s->cx, revisions, concatenated(s->cx, "^", *base));
    return add_range(s, revisions, "what HEAD has beyond the branches");
}

bool find_commits(struct ctx *cx, struct git *git, const strings *revisions, commits *found)
{
    *found = (commits){0};
    struct search s = {cx, git, .found = found};
    EACH (revision, *revisions)
        if (!add_revision(&s, *revision))
            return false;
    if (revisions->n)
        return true;
    const char *head = commit_named(&s, "HEAD");
    if (!head)
        return add_tips(&s);
    PUSH(cx, *found, {head, .name = "HEAD"});
    return add_tips(&s) && add_commits_beyond_head(&s, head) &&
           add_commits_beyond_branches(&s, head);
}
