/* Gets hold of the caller's socket. Where pidfd_getfd is refused, as Docker's filter does, we make
 * the run's sockets ourselves and keep a copy of each until it is connected or listens. */
#include "warden/sockets.h"

#include <poll.h>
#include <stdlib.h>

enum { TIDY_EVERY = 64 };

struct made_socket {
    int fd;    /* -1 once we have let go */
    int error; /* ...and what another connect then gets */
    ino_t inode;
    pid_t maker;
    int makers_fd;
    struct made_socket *next;
};

static ino_t inode_at(pid_t pid, int fd)
{
    CTX(cx);
    struct stat st;
    return stat(format(&cx, "%d/fd/%d", pid, fd), &st) == 0 && S_ISSOCK(st.st_mode) ? st.st_ino : 0;
}

/* Held any longer, the socket would stay open, and in the run's epolls, after the run closes it. */
void let_go(struct warden *w, int fd)
{
    struct stat st;
    if (w->plan->facts->features & HAS_GETFD || fstat(fd, &st) < 0)
        return;
    bool failed = poll(&(struct pollfd){.fd = fd}, 1, 0) > 0;
    pthread_mutex_lock(&w->making);
    for (struct made_socket *made = w->made; made; made = made->next)
        if (made->inode == st.st_ino) {
            fd_close(&made->fd);
            made->error = failed ? ECONNREFUSED : EISCONN;
        }
    pthread_mutex_unlock(&w->making);
}

void let_go_of_closed(struct warden *w)
{
    pthread_mutex_lock(&w->making);
    for (struct made_socket **at = &w->made, *made; (made = *at);) {
        if (inode_at(made->maker, made->makers_fd) == made->inode) {
            at = &made->next;
            continue;
        }
        *at = made->next;
        fd_close(&made->fd);
        free(made);
    }
    pthread_mutex_unlock(&w->making);
}

long on_socket(struct call *call)
{
    struct warden *w = call->warden;
    int type = int_argument(call, 1);
    if (!streq(call->name, "socket"))
        return -EOPNOTSUPP;
    if (++w->sockets_made % TIDY_EVERY == 0)
        let_go_of_closed(w);
    struct stat st;
    OWNED int fd = socket(int_argument(call, 0), type | SOCK_CLOEXEC, int_argument(call, 2));
    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    long theirs = add_descriptor(call, fd, type & SOCK_CLOEXEC);
    struct made_socket *made = theirs < 0 ? NULL : malloc(sizeof *made);
    if (made) {
        pid_t maker = (pid_t)status_field(call, "Tgid", 10);
        pthread_mutex_lock(&w->making);
        *made = (struct made_socket){fd_take(&fd), 0, st.st_ino, maker, (int)theirs, w->made};
        w->made = made;
        pthread_mutex_unlock(&w->making);
    }
    return theirs;
}

static long copy_of_made(struct call *call, int fd)
{
    struct warden *w = call->warden;
    ino_t inode = inode_at(call->thread, fd);
    long copy = inode ? -EOPNOTSUPP : -ENOTSOCK;
    pthread_mutex_lock(&w->making);
    for (const struct made_socket *made = w->made; made && copy == -EOPNOTSUPP; made = made->next)
        if (made->inode == inode)
            copy = made->fd < 0 ? -made->error
                                : result_of(hold(call, fcntl(made->fd, F_DUPFD_CLOEXEC, 0)));
    pthread_mutex_unlock(&w->making);
    return copy;
}

long borrow_socket(struct call *call, struct socket_call *s)
{
    bool can_borrow = call->plan->facts->features & HAS_GETFD;
    long fd = (can_borrow ? borrow : copy_of_made)(call, int_argument(call, 0));
    if (fd < 0)
        return fd;
    *s = (struct socket_call){.fd = (int)fd};
    s->family = socket_option(s->fd, SOL_SOCKET, SO_DOMAIN);
    s->type = socket_option(s->fd, SOL_SOCKET, SO_TYPE);
    return s->family < 0 || s->type < 0 ? -ENOTSOCK : 0;
}
