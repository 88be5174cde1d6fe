#include "cage-warden/git/admit.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/request.h"
#include "cage-warden/git/changes.h"
#include "cage-warden/git/pins.h"
#include "cage-warden/git/pointers.h"
#include "cage-warden/watch.h"
#include "rules/handoff.h"
#include "rules/may.h"

enum { MOST_ADOPTED = 2000, LONGEST_FOLDER = PATH_MAX / 2 };

struct adopted {
    const char *path;
    struct content content;
};

struct adoption {
    struct call *call;
    const char *name; /* the path that is about to be made */
    bool makes_git_folder;
    strings folders;
    VEC(struct adopted) files;
    size_t seen;
};

static bool may_complete_repository(const char *name)
{
    static const char *const names[] = {".git", "HEAD",      "objects",
                                        "refs", "worktrees", "commondir"};
    EACH_OF (known, names)
        if (same_initial(name, *known) && !strcasecmp(name, *known))
            return true;
    return false;
}

static enum handoff handoff_with(struct adoption *a, const char *supposed, const char *path)
{
    suppose_existing(supposed);
    enum handoff handoff = handoff_at(&a->call->cx, &a->call->plan->rules, path);
    suppose_existing(NULL);
    return handoff;
}

/* NULL, or why the file cannot be part of a repository. */
static const char *judge_file(struct adoption *a, const char *path)
{
    struct call *call = a->call;
    struct content content, none = {.bytes = ""};
    long error = content_at(&call->cx, AT_FDCWD, path, &content);
    if (error)
        return strerror((int)-error);
    suppose_existing(a->name);
    struct protection protection = protection_of(call, path);
    const char *refusal = NULL;
    if (protection.kind != GIT_SAMPLE || !S_ISREG(content.mode)) {
        refusal = judge_content(call, path, protection, none, content);
        PUSH(&call->cx, a->files, {path, content});
    }
    suppose_existing(NULL);
    return refusal;
}

static const char *judge_entry(struct adoption *a, const char *path, enum node_type type)
{
    enum handoff handoff = handoff_with(a, a->name, path);
    /* Names in a part of a git folder are protected too, but were not judged when they became so.
     */
    bool is_judged_anew = a->makes_git_folder && handoff == HANDOFF_INSIDE;
    bool is_searched =
        type == NODE_FOLDER && a->makes_git_folder && a->call->plan->rules.top_paths.n;
    bool is_as_before = handoff == HANDOFF_NONE || handoff == handoff_with(a, NULL, path);
    if (is_as_before && !is_judged_anew && !is_searched)
        return NULL;
    if (++a->seen > MOST_ADOPTED || strlen(path) > LONGEST_FOLDER)
        return "too much lies there already";
    if (type == NODE_FOLDER) {
        PUSH(&a->call->cx, a->folders, path);
        return NULL;
    }
    if (handoff != HANDOFF_INSIDE)
        return type == NODE_FILE ? NULL : "it is neither a folder nor a plain file";
    return judge_file(a, path);
}

static long judge_folders(struct adoption *a)
{
    struct ctx *cx = &a->call->cx;
    for (size_t i = 0; i < a->folders.n; i++) {
        const char *folder = a->folders.at[i];
        folder_entries entries = host_view.list(cx, folder, SIZE_MAX);
        if (entries.error)
            return deny_content(a->call, folder, strerror(entries.error));
        EACH (entry, entries) {
            const char *path = path_join(cx, folder, entry->name);
            const char *refusal = judge_entry(a, path, entry->type);
            if (refusal)
                return deny_content(
                    a->call, path,
                    format(cx, "it would become part of a repository, and %s", refusal));
        }
    }
    return 0;
}

static long replace_by_copy(struct call *call, const struct adopted *file)
{
    struct place place;
    long error =
        locate(call, (struct lookup){AT_FDCWD, file->path, LAST_ENTRY, .right = MAY_WRITE}, &place);
    if (!error && !streq(place.path, file->path))
        return -EBUSY;
    if (error || (error = put_content(call, &place, file->content)))
        return error;
    note_made(file->path);
    return 0;
}

/* Names alone cannot protect what such a path leads to from a new top. */
static const char *unbounded_top_path(const struct rules *rules)
{
    EACH (path, rules->top_paths)
        if (streq(*path, ".") || strstr(*path, ".."))
            return *path;
    return NULL;
}

/* The evaluator takes what it cannot look at to exist, so there it cannot tell what would change.
 */
static long refuse_unseen(struct call *call, const struct place *place)
{
    struct ctx *cx = &call->cx;
    folder_entries entries = host_view.list(cx, own_link(call, place->folder), SIZE_MAX);
    bool is_safe = !entries.error && strcasecmp(path_name(place->path), ".git") != 0;
    EACH (entry, entries)
        if (may_complete_repository(entry->name))
            is_safe = false;
    return is_safe ? 0
                   : deny_content(call, place->path,
                                  "its path is too long, or a folder above it is closed");
}

static long adopt(struct call *call, const struct place *place, enum change change)
{
    struct ctx *cx = &call->cx;
    const struct rules *rules = &call->plan->rules;
    const char *folder = path_parent(cx, place->path);
    struct statx st;
    if (!examine(place->folder, path_name(place->path), &st))
        return 0;
    if (strlen(folder) > LONGEST_FOLDER || host_view.look(place->path).type == NODE_BLOCKED)
        return refuse_unseen(call, place);
    struct adoption a = {call, .name = place->path};
    bool makes_top = !strcasecmp(path_name(place->path), ".git");
    bool was_git_folder = is_git_folder(cx, rules, folder);
    suppose_existing(place->path);
    a.makes_git_folder = !was_git_folder && is_git_folder(cx, rules, folder);
    bool stays_allowed = rules_may_change(cx, rules, change, place->path).allowed;
    suppose_existing(NULL);
    if (!makes_top && !a.makes_git_folder)
        return 0;
    if (!stays_allowed && rules_may_change(cx, rules, change, place->path).allowed)
        return deny_content(call, place->path, "it would make a git folder that leads elsewhere");
    if (unbounded_top_path(rules) && !is_tree_top(call, folder))
        return deny_content(
            call, place->path,
            format(cx, "git's settings run %s from each repository", unbounded_top_path(rules)));

    PUSH(cx, a.folders, folder);
    long error = judge_folders(&a);
    EACH (file, a.files)
        if (!error)
            error = replace_by_copy(call, file);
    if (!error && makes_top && call->plan->facts->view->look(place->path).type == NODE_MISSING)
        note_made(place->path);
    return error;
}

long admit_name(struct call *call, const struct place *place, enum change change)
{
    const char *alias = alias_of(&call->cx, &call->plan->rules, place->path);
    if (alias && !streq(path_name(alias), path_name(place->path)) &&
        may_complete_repository(path_name(alias)))
        return deny_content(call, place->path, "git would read it under another name");
    pin_hosts_remotes(call);
    strings files = change == CHANGE_MAKE_FOLDER ? (strings){0} : pinning_files(call, place->path);
    if (files.n && is_guarded(call, place->path))
        return deny_content(call, place->path,
                            format(&call->cx, "only a folder may be made there, because of %s",
                                   **files.at ? *files.at : "an unreadable record"));
    if (!may_complete_repository(path_name(place->path)) || !is_guarded(call, place->path))
        return 0;
    bool is_in_dot_git = streq(path_name(path_parent(&call->cx, place->path)), ".git");
    if (is_in_dot_git && strcasecmp(path_name(place->path), ".git") != 0)
        return 0;
    return be_alone(call) ? adopt(call, place, change) : LOOK_AGAIN;
}
