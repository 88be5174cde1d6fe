/* T2 shares the host's /dev/pts. We open each new pty for the run, so we know which are its own. */
#include "warden/internal.h"

#include <stdlib.h>
#include <sys/ioctl.h>

/* A number is used again once its pty is closed, but then the node that we hold has no name. */
static bool is_live(const struct terminal *terminal, struct stat *st)
{
    return fstat(terminal->node, st) == 0 && st->st_nlink > 0;
}

bool is_own_terminal(const struct warden *w, const struct place *place)
{
    struct stat st;
    for (const struct terminal *t = w->terminals; t && S_ISCHR(place->st.st_mode); t = t->next)
        if (is_live(t, &st) && st.st_dev == place->st.st_dev && st.st_ino == place->st.st_ino)
            return true;
    return false;
}

static void forget_closed(struct warden *w)
{
    struct stat st;
    for (struct terminal **at = &w->terminals, *t; (t = *at);) {
        if (is_live(t, &st)) {
            at = &t->next;
            continue;
        }
        *at = t->next;
        fd_close(&t->node);
        free(t);
    }
}

static long remember(struct call *call, int master)
{
    struct warden *w = call->warden;
    unsigned number;
    if (ioctl(master, TIOCGPTN, &number) < 0)
        return -errno;
    OWNED int node = open_direct(AT_FDCWD, format(&call->cx, "/dev/pts/%u", number), O_PATH, 0);
    struct terminal *terminal = node < 0 ? NULL : malloc(sizeof *terminal);
    if (!terminal)
        return -errno;
    forget_closed(w);
    *terminal = (struct terminal){fd_take(&node), w->terminals};
    w->terminals = terminal;
    return 0;
}

/* Any other device is left to the kernel. */
long open_terminal(struct call *call, struct place *place, int flags)
{
    bool closes = flags & O_CLOEXEC;
    if (call->plan->t1 || !call->plan->policy->pty || !place->path || flags & O_EXCL)
        return refuse(call, EACCES);
    flags = (flags & (O_ACCMODE | O_NONBLOCK | O_APPEND)) | O_NOCTTY | O_CLOEXEC;
    if (streq(place->path, "/dev/ptmx") || streq(place->path, "/dev/pts/ptmx")) {
        long result = give(call, open(place->path, flags), closes);
        return result < 0 ? result : remember(call, call->gift);
    }
    if (!path_below(place->path, "/dev/pts") || open_object(call, place) ||
        !is_own_terminal(call->warden, place))
        return refuse(call, EACCES);
    return give(call, open(own_link(call, place->object), flags), closes);
}
