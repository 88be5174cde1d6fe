/* The write guard: opening a file. */
#include "warden/internal.h"

#include <sys/param.h>

/* open ignores flags that it does not know, and openat2 refuses them. */
#define KNOWN_FLAGS                                                                                \
    (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC | O_DSYNC |           \
     O_DIRECT | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_TMPFILE)

struct opening {
    struct place place;
    int flags;
    unsigned mode;
};

static int open_place(struct call *call, const struct opening *o, int more)
{
    int flags = (o->flags & KNOWN_FLAGS) | O_NOCTTY | more;
    return o->place.folder >= 0 ? open_direct(o->place.folder, o->place.name, flags, o->mode)
                                : open(own_link(call, o->place.object), flags | O_CLOEXEC, o->mode);
}

static long open_and_wait(struct call *call, void *opening)
{
    const struct opening *o = opening;
    return give(call, open_place(call, o, 0), o->flags & O_CLOEXEC);
}

/* What looked like a file may have become a FIFO since, and must not stall us. */
static long open_at_once(struct call *call, const struct opening *o)
{
    bool is_new = o->flags & O_CREAT && o->flags & O_EXCL;
    int more = is_new || o->flags & O_NONBLOCK ? 0 : O_NONBLOCK;
    long result = give(call, open_place(call, o, more), o->flags & O_CLOEXEC);
    return result >= 0 && more ? result_of(fcntl(call->gift, F_SETFL, o->flags & KNOWN_FLAGS))
                               : result;
}

static struct verdict judge(struct call *call, const struct opening *o)
{
    const char *path = o->place.path;
    if (path && (o->flags & O_TMPFILE) == O_TMPFILE)
        return plan_may(&call->cx, call->plan, MAY_WRITE, path_join(&call->cx, path, "#"));
    if (path && !o->place.exists && o->flags & O_CREAT)
        return plan_may_change(&call->cx, call->plan, CHANGE_PLACE_FILE, path);
    return may_write(call, &o->place);
}

/* Whether the name to create, or a link on the way to it, ends in a slash. */
static bool names_a_folder(struct call *call, int dir, const char *text)
{
    struct place place;
    for (int hops = 0; hops <= MAXSYMLINKS && !locate(call, dir, text, LINK_ENTRY, &place);
         hops++) {
        if (strchr(place.name, '/'))
            return true;
        const char *target = host_view.read_link(&call->cx, place.path);
        if (!target)
            break;
        text = path_join(&call->cx, path_parent(&call->cx, place.path), target);
    }
    return false;
}

/* Of several reasons to fail, the one that the kernel would meet first. It looks at the flags
 * before the path, so an empty path asks about them alone. */
static int first_error(struct call *call, const struct request *r, int error)
{
    if (open("", r->flags | O_CLOEXEC, 0) < 0 && errno == EINVAL)
        return EINVAL;
    return r->flags & O_CREAT && names_a_folder(call, r->dir, r->path) ? EISDIR : error;
}

static int denial(const struct opening *o)
{
    if (o->place.exists)
        return o->flags & O_CREAT && o->flags & O_EXCL ? EEXIST : EACCES;
    return o->flags & O_CREAT && !path_below(o->place.path, "/proc") ? EACCES : ENOENT;
}

long guard_open(struct call *call, const struct request *r)
{
    const struct plan *plan = call->plan;
    bool only_reads = !(r->flags & (O_ACCMODE | O_CREAT | O_TRUNC));
    if (!plan->guard || (only_reads && !(plan->shm && after(r->path, "/dev/shm/"))))
        return refuse(call, EACCES);

    bool creates = r->flags & O_CREAT || (r->flags & O_TMPFILE) == O_TMPFILE;
    bool stays = r->flags & O_NOFOLLOW || (r->flags & O_CREAT && r->flags & O_EXCL);
    struct opening *o = alloc(&call->cx, 1, sizeof *o);
    o->flags = r->flags;
    o->mode = creates ? *r->rest & ALLPERMS : 0;
    long error = locate(call, r->dir, r->path, stays ? LINK_STAY : LINK_FOLLOW, &o->place);
    if (error)
        return refuse(call, first_error(call, r, (int)-error));

    mode_t type = o->place.exists ? o->place.st.st_mode : 0;
    if (S_ISCHR(type) || S_ISBLK(type))
        return open_terminal(call, &o->place, r->flags);
    struct verdict verdict = judge(call, o);
    if (!verdict.allowed || verdict.rule->direct)
        return refuse(call, first_error(call, r, denial(o)));
    if (S_ISFIFO(type) && !(r->flags & O_NONBLOCK) && (r->flags & O_ACCMODE) != O_RDWR &&
        !(r->flags & O_CREAT && r->flags & O_EXCL)) {
        /* By descriptor, as other calls go on meanwhile. */
        if ((error = open_object(call, &o->place)))
            return -first_error(call, r, (int)-error);
        o->place.folder = -1;
        o->flags &= ~O_NOFOLLOW;
        return S_ISFIFO(o->place.st.st_mode) ? defer(call, open_and_wait, o) : -EAGAIN;
    }
    /* Nobody can execute it before a chmod, and that waits for us. */
    mode_t mode = o->place.exists ? type : S_IFREG | o->mode;
    call->gift_is_inert = S_ISREG(mode) && !(mode & (S_IXUSR | S_IXGRP | S_IXOTH));
    error = creates ? adopt_umask(call) : 0;
    long result = error ? error : open_at_once(call, o);
    return result < 0 ? -first_error(call, r, (int)-result) : result;
}
