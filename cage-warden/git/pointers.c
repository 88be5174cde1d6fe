#include "cage-warden/git/pointers.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/git/pins.h"
#include "cage-warden/git/protected.h"
#include "judge/config.h"
#include "rules/handoff.h"

#include <pthread.h>

/* The one line of a file, after `prefix`; or NULL. */
static const char *only_line(struct call *call, struct content content, const char *prefix)
{
    const char *text = after(content.bytes, prefix);
    size_t length = text ? strcspn(text, "\r\n") : 0;
    if (!length || strlen(content.bytes) != content.size ||
        (text[length] && !streq(text + length, "\n")))
        return NULL;
    return substring(&call->cx, text, length);
}

/* Whether it is in a git folder's "modules" or "worktrees". */
static bool is_inner_git_folder(struct call *call, const char *path)
{
    return handoff_causes(&call->cx, &call->plan->rules, path).git_folder.handoff == HANDOFF_NEAR &&
           is_free_folder(call, path);
}

/* The folder from which git takes a remote's relative path. NULL for a submodule or a linked
 * worktree, whose top can be changed. */
static const char *work_tree_of(struct call *call, const char *git_folder)
{
    if (streq(path_name(git_folder), ".git"))
        return path_parent(&call->cx, git_folder);
    return is_inner_git_folder(call, git_folder) ? NULL : git_folder;
}

/* git also tries a remote's path with ".git" after it. */
static const char *follow_remote(struct call *call, const char *top, const char *text, strings *way)
{
    const char *path = top || *text == '/' ? follow_pointer(call, top, text, way) : NULL;
    const char *written = path_clean(&call->cx, text);
    if (!path || !follow_pointer(call, top, concatenated(&call->cx, written, ".git"), way))
        return NULL;
    return path;
}

/* A linked worktree takes a remote's relative path from its own top. If that top is still to be
 * moved there, we cannot see what it holds, so the path must lead beside it. */
static bool pin_from_worktree(struct call *call, const char *config, const char *top,
                              const char *text)
{
    struct ctx *cx = &call->cx;
    strings way = {0}, unused = {0};
    if (*text == '/')
        return true;
    const char *beside = after(text, "../"), *parent = path_parent(cx, top);
    const char *end =
        beside ? follow_remote(call, parent, beside, &way) : follow_remote(call, top, text, &way);
    if (!end)
        return false;
    if (host_view.look(top).type != NODE_FOLDER &&
        (path_within(end, top) || host_view.look(parent).type != NODE_FOLDER))
        return false;
    const char *usual =
        follow_remote(call, work_tree_of(call, path_parent(cx, config)), text, &unused);
    if (usual && is_free_folder(call, usual) && !is_free_folder(call, end))
        return false;
    return pin_paths(call, &way, config, text);
}

/* Those that a run has made are known by their pins, and the host's by git's records. */
static bool pin_from_all_worktrees(struct call *call, const char *config, const char *text)
{
    struct ctx *cx = &call->cx;
    const char *all = path_join(cx, path_parent(cx, config), "worktrees");
    strings files = pinning_files(call, all);
    folder_entries records = host_view.list(cx, all, SIZE_MAX);
    EACH (record, records) {
        const char *folder = path_join(cx, all, record->name);
        const char *line = host_view.read_file(cx, path_join(cx, folder, "gitdir"));
        if (line)
            PUSH(cx, files,
                 real_path(cx, &host_view,
                           path_join(cx, folder, substring(cx, line, strcspn(line, "\n")))));
    }
    EACH (file, files) {
        bool is_worktree =
            streq(path_name(*file), ".git") && host_view.look(*file).type == NODE_FILE;
        if (!**file ||
            (is_worktree && !pin_from_worktree(call, config, path_parent(cx, *file), text)))
            return false;
    }
    return true;
}

/* `records` is a folder in a repository's "worktrees" or "modules". */
static bool pin_remotes_from(struct call *call, const char *records, const char *top)
{
    struct ctx *cx = &call->cx;
    const char *all = path_parent(cx, records),
               *config = path_join(cx, path_parent(cx, all), "config");
    struct content content;
    git_pointers pointers = {0};
    if (!streq(path_name(all), "worktrees"))
        return true;
    if (content_at(cx, AT_FDCWD, config, &content) ||
        !find_pointers(cx, content.bytes, content.size, &pointers))
        return false;
    EACH (pointer, pointers)
        if (pointer->kind == POINTS_TO_REMOTE &&
            !pin_from_worktree(call, config, top, pointer->path))
            return false;
    return true;
}

const char *judge_dot_git(struct call *call, const char *path, struct content new)
{
    strings way = {0};
    const char *text = only_line(call, new, "gitdir: ");
    const char *folder =
        text ? follow_pointer(call, path_parent(&call->cx, path), text, &way) : NULL;
    if (!folder || !is_inner_git_folder(call, folder))
        return "it may lead only to a worktree or a submodule of a repository that the cage guards";
    if (!pin_remotes_from(call, folder, path_parent(&call->cx, path)))
        return "from there, a remote's relative path would lead where the run may not";
    return pin_paths(call, &way, path, text) ? NULL : CANNOT_PIN;
}

bool pin_moved_dot_git(struct call *call, const char *path, struct content content)
{
    return after(content.bytes, "gitdir: /") && !judge_dot_git(call, path, content);
}

const char *judge_commondir(struct call *call, const char *path, struct content new)
{
    const char *text = only_line(call, new, "");
    const char *all = path_parent(&call->cx, path_parent(&call->cx, path));
    if (text && streq(text, "../..") && streq(path_name(all), "worktrees") &&
        is_free_folder(call, path_parent(&call->cx, all)))
        return NULL;
    return "it may lead only to the repository that holds it";
}

/* `git worktree repair` and `remove` write where this leads. */
const char *judge_gitdir(struct call *call, const char *path, struct content new)
{
    struct ctx *cx = &call->cx;
    strings way = {0};
    const char *text = only_line(call, new, ""), *top = NULL;
    if (text && strchr(text, '/') && streq(path_name(text), ".git"))
        top = follow_pointer(call, path_parent(cx, path),
                             substring(cx, text, strlen(text) - strlen(".git")), &way);
    if (!top || !is_free_folder(call, top) || is_tree_top(call, top))
        return "a worktree must lie inside a writable tree";
    return pin_paths(call, &way, path, text) ? NULL : CANNOT_PIN;
}

/* A clone may come from a repository that the run can only read. */
static bool may_lead_to_remote(struct call *call, const char *top,
                               const struct git_pointer *pointer, bool is_new, strings *way)
{
    const char *path = follow_remote(call, top, pointer->path, way);
    if (!path)
        return false;
    if (is_free_folder(call, path) ||
        (!pointer->is_url && top && streq(path_parent(&call->cx, path), top)))
        return true;
    struct verdict verdict = rules_may(&call->cx, &call->plan->rules, MAY_READ, path);
    return is_new && verdict.allowed && !in_scratch(verdict) &&
           host_view.look(path).type == NODE_FOLDER;
}

/* Programs that the settings name by a relative path run there, so it stays a top for good. */
static bool may_lead_to_work_tree(struct call *call, const char *git_folder, const char *text,
                                  strings *way)
{
    const char *top = follow_pointer(call, git_folder, text, way);
    if (!top || !is_inner_git_folder(call, git_folder) || !is_free_folder(call, top) ||
        is_tree_top(call, top) ||
        host_view.look(path_join(&call->cx, top, ".git")).type != NODE_FILE)
        return false;
    return pin_top(call, top);
}

const char *judge_configuration(struct call *call, const char *path, struct content old,
                                struct content new)
{
    struct ctx *cx = &call->cx;
    const char *git_folder = path_parent(cx, path), *shared = path_join(cx, git_folder, "config");
    bool is_new = was_made(shared) || (streq(path, shared) && !old.mode);
    /* In a bare repository, a relative path to hooks counts from wherever git is started. */
    bool may_be_bare =
        is_new && !(call->plan->rules.top_paths.n && streq(path_name(git_folder), ".git"));
    struct config_verdict verdict = judge_config(
        cx, (struct config_change){old.bytes, new.bytes, old.size, new.size, is_new,
                                   call->plan->rules.uses_lfs, call->plan->policy, may_be_bare});
    if (verdict.refusal)
        return verdict.refusal;
    const char *top = work_tree_of(call, git_folder);
    EACH (pointer, verdict.pointers) {
        strings way = {0};
        if (pointer->kind == POINTS_TO_WORKTREE &&
            !may_lead_to_work_tree(call, git_folder, pointer->path, &way))
            return "core.worktree may lead only from a submodule's git folder to that submodule";
        if (pointer->kind == POINTS_TO_REMOTE &&
            !may_lead_to_remote(call, top, pointer, is_new, &way))
            return format(
                cx, "%s must lead, through no link, to a folder that the policy grants for writing",
                pointer->key);
        if (pointer->kind == POINTS_TO_REMOTE && !pin_from_all_worktrees(call, path, pointer->path))
            return format(cx,
                          "%s would lead elsewhere from a linked worktree; give an absolute path",
                          pointer->key);
        bool is_name = pointer->kind == POINTS_TO_REMOTE && !pointer->is_url;
        if (!pin_paths(call, &way, path, is_name ? "" : pointer->path))
            return CANNOT_PIN;
    }
    return NULL;
}

bool pin_configuration(struct call *call, const char *path, struct content content, bool moves)
{
    git_pointers all = {0};
    if (!find_pointers(&call->cx, content.bytes, content.size, &all))
        return false;
    const char *git_folder = path_parent(&call->cx, path), *top = work_tree_of(call, git_folder);
    EACH (pointer, all) {
        strings way = {0};
        bool is_remote = pointer->kind == POINTS_TO_REMOTE;
        if (moves && (!is_remote || *pointer->path != '/'))
            return false;
        const char *end = is_remote ? follow_remote(call, top, pointer->path, &way)
                                    : follow_pointer(call, git_folder, pointer->path, &way);
        if (!end || !pin_paths(call, &way, path, pointer->path))
            return false;
    }
    return true;
}

static void pin_remotes_of(struct call *call, const char *config)
{
    struct content content;
    git_pointers all = {0};
    if (!content_at(&call->cx, AT_FDCWD, config, &content))
        find_pointers(&call->cx, content.bytes, content.size, &all);
    EACH (pointer, all) {
        strings way = {0};
        if (pointer->kind != POINTS_TO_REMOTE || !pointer->is_url)
            continue;
        const char *top = work_tree_of(call, path_parent(&call->cx, config));
        if (follow_remote(call, top, pointer->path, &way))
            pin_paths(call, &way, config, pointer->path);
        pin_from_all_worktrees(call, config, pointer->path);
    }
}

void pin_hosts_remotes(struct call *call)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool is_done;
    if (is_done)
        return;
    pthread_mutex_lock(&mutex);
    EACH (rule, call->plan->rules.table)
        if (!is_done && rule->effect == EFFECT_GITDIR)
            pin_remotes_of(call, path_join(&call->cx, rule->path, "config"));
    is_done = true;
    pthread_mutex_unlock(&mutex);
}
