#include "cage-warden/git/moves.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/request.h"
#include "cage-warden/git/pins.h"
#include "cage-warden/git/pointers.h"
#include "cage-warden/git/protected.h"
#include "cage-warden/watch.h"

enum { MOST_DEPTH = 256 };

struct search {
    struct call *call;
    strings tops, git_folders; /* from the moved folder, each with a slash before it */
};

static bool search_folder(struct search *s, int dir, const char *name, const char *path, int depth);

/* Asks the file system, which may fold case. */
static bool has(int folder, const char *name)
{
    struct statx st;
    return !examine(folder, name, &st);
}

static bool search_entries(struct search *s, int folder, const char *path, int depth)
{
    CTX(cx);
    struct ctx *kept = &s->call->cx;
    folder_entries entries = host_view.list(&cx, format(&cx, "self/fd/%d", folder), SIZE_MAX);
    if (entries.n && has(folder, "HEAD") && has(folder, "commondir"))
        return false;
    if (entries.n && has(folder, ".git"))
        PUSH(kept, s->tops, format(kept, "%s", path));
    if (streq(path_name(path), ".git") ||
        (entries.n && has(folder, "objects") && has(folder, "refs") &&
         (has(folder, "HEAD") || has(folder, "worktrees"))))
        PUSH(kept, s->git_folders, format(kept, "%s", path));
    EACH (entry, entries)
        if (entry->type == NODE_FOLDER &&
            !search_folder(s, folder, entry->name, format(&cx, "%s/%s", path, entry->name),
                           depth + 1))
            return false;
    return !entries.error;
}

/* False if it cannot be searched, or holds a worktree's records. */
static bool search_folder(struct search *s, int dir, const char *name, const char *path, int depth)
{
    CTX(cx);
    struct stat st;
    OWNED int folder = open_direct(dir, name, O_PATH | O_DIRECTORY, 0);
    if (folder < 0)
        return errno == ENOTDIR || errno == ELOOP || errno == ENOENT;
    if (depth > MOST_DEPTH || fstat(folder, &st) < 0)
        return false;
    /* A folder that its owner has closed is opened for the moment. */
    const mode_t needed = S_IRUSR | S_IXUSR, mode = st.st_mode & ALLPERMS;
    const char *link = (mode & needed) == needed ? NULL : format(&cx, "self/fd/%d", folder);
    bool opened = link && chmod(link, mode | needed) == 0;
    bool searched = search_entries(s, folder, path, depth);
    if (opened)
        chmod(link, mode);
    return searched;
}

static bool pin_all(const struct search *s, const char *from, const char *to)
{
    static const char *const configurations[] = {"config", "config.worktree"};
    struct call *call = s->call;
    struct ctx *cx = &call->cx;
    struct content content;
    EACH (folder, s->git_folders)
        EACH_OF (name, configurations)
            if (content_at(cx, AT_FDCWD, format(cx, "%s%s/%s", from, *folder, *name), &content) ||
                (content.mode && !S_ISREG(content.mode)) ||
                !pin_configuration(call, format(cx, "%s%s/%s", to, *folder, *name), content, true))
                return false;
    EACH (top, s->tops) {
        const char *old = format(cx, "%s%s/.git", from, *top),
                   *new = format(cx, "%s%s/.git", to, *top);
        if (content_at(cx, AT_FDCWD, old, &content) ||
            (!S_ISDIR(content.mode) && !pin_moved_dot_git(call, new, content)))
            return false;
        if (was_made(old) && call->plan->facts->view->look(new).type == NODE_MISSING)
            note_made(new);
    }
    EACH (top, s->tops)
        if (!pin_former_top(call, concatenated(cx, from, *top)))
            return false;
    return true;
}

long prepare_move(struct call *call, const struct place *from, const char *to)
{
    struct search s = {.call = call};
    bool searched = search_folder(&s, from->folder, from->name, "", 0);
    if (searched && !s.tops.n && !s.git_folders.n)
        return 0;
    if (searched && !be_alone(call))
        return LOOK_AGAIN;
    if (searched && is_guarded(call, to) && pin_all(&s, from->path, to))
        return 0;
    return deny_entry(call, from->path, (struct verdict){.class = CLASS_RENAME_ANCHORS});
}
