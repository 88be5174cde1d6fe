#include "cage-warden/git/moves.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/request.h"
#include "cage-warden/files/search.h"
#include "cage-warden/git/pins.h"
#include "cage-warden/git/pointers.h"
#include "cage-warden/git/protected.h"
#include "cage-warden/watch.h"

struct repositories {
    strings tops, git_folders; /* from the moved folder, each with a slash before it */
};

/* Asks the file system, which may fold case. */
static bool has(int folder, const char *name)
{
    struct statx st;
    return !examine(folder, name, &st);
}

/* False if it holds a worktree's records. */
static bool note_repository(const struct search *s, const struct searched_folder *folder)
{
    struct repositories *found = s->state;
    struct ctx *cx = &s->call->cx;
    int fd = folder->fd;
    size_t entries = folder->entries.n;
    if (entries && has(fd, "HEAD") && has(fd, "commondir"))
        return false;
    if (entries && has(fd, ".git"))
        PUSH(cx, found->tops, format(cx, "%s", folder->rest));
    if (streq(path_name(folder->rest), ".git") ||
        (entries && has(fd, "objects") && has(fd, "refs") &&
         (has(fd, "HEAD") || has(fd, "worktrees"))))
        PUSH(cx, found->git_folders, format(cx, "%s", folder->rest));
    return true;
}

static bool pin_all(struct call *call, const struct repositories *s, const char *from,
                    const char *to)
{
    static const char *const configurations[] = {"config", "config.worktree"};
    struct ctx *cx = &call->cx;
    struct content content;
    EACH (folder, s->git_folders)
        EACH_OF (name, configurations)
            if (content_at(call, format(cx, "%s%s/%s", from, *folder, *name), &content) ||
                (content.mode && !S_ISREG(content.mode)) ||
                !pin_configuration(call, format(cx, "%s%s/%s", to, *folder, *name), content, true))
                return false;
    EACH (top, s->tops) {
        const char *old = format(cx, "%s%s/.git", from, *top),
                   *new = format(cx, "%s%s/.git", to, *top);
        if (content_at(call, old, &content) ||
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
    struct repositories s = {0};
    struct search search = {call, &s, .visit = note_repository};
    bool searched = search_tree(&search, from->folder, from->name, from->path);
    if (searched && !s.tops.n && !s.git_folders.n)
        return 0;
    if (searched && !be_alone(call))
        return LOOK_AGAIN;
    if (searched && is_guarded(call, to) && pin_all(call, &s, from->path, to))
        return 0;
    return deny_entry(call, from->path, (struct verdict){.class = CLASS_RENAME_ANCHORS});
}
