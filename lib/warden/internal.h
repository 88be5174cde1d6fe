/* What the files of lib/warden share. The warden has a main thread, which watches processes; one
 * that answers calls, one at a time, so that the run cannot race with itself; and one for each call
 * that blocks. Its working directory is the real /proc. */
#pragma once

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/filters.h"
#include "linux/kernel.h"
#include "warden/warden.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

struct terminal {
    int node; /* the other end of a pty that the run made, as O_PATH */
    struct terminal *next;
};

/* Descriptors for a recent caller, who will most likely call again. They fail once it is gone. */
struct acquaintance {
    pid_t thread;
    int status, pidfd;
};

struct warden {
    struct run run;
    const struct plan *plan;
    pid_t command;
    pid_t first_group; /* where it started */
    int command_fd;
    atomic_int listener;

    int departures;    /* an epoll of the processes shown in the run's /proc */
    atomic_int newest; /* of those, or 0 */
    pthread_mutex_t pruning;
    atomic_int blocked_calls;
    struct made_socket *made;
    pthread_mutex_t making;

    /* The answering thread's own. */
    struct acquaintance recent[8];
    struct terminal *terminals;
    struct server *servers;
    int server_files; /* an epoll of them */
    unsigned sockets_made;
};

/* One trapped system call. Its ctx owns its memory and descriptors. */
struct call {
    struct ctx cx;
    struct warden *warden;
    const struct plan *plan;
    uint64_t id;
    pid_t thread;
    struct seccomp_data data;
    const struct call_pattern *pattern;
    const char *name;
    const char *status;            /* the caller's /proc status, once read */
    const struct request *request; /* of a call on files, once read */
    int gift;                      /* the result, if that is a descriptor */
    bool gift_closes_on_exec;
    bool gift_is_inert;         /* we may close it after the caller has gone on */
    struct acquaintance *known; /* a place for the caller; NULL outside the answering thread */
};

/* A handler returns the call's result, -errno, or one of these. */
#define CONTINUE LONG_MIN
#define DEFERRED (LONG_MIN + 1)

static inline long result_of(long returned)
{
    return returned < 0 ? -errno : returned;
}

static inline int int_argument(const struct call *call, int index)
{
    return (int)call->data.args[index];
}

/* serve.c */
void *serve(void *warden);
void answer(struct call *call, long result);
/* Does not perform the call. Where the kernel can be trusted to refuse it too, it gets to choose
 * the error, so that mkdir of an existing folder still says EEXIST. */
long refuse(const struct call *call, int error);

/* caller.c */
int hold(struct call *call, int fd);
bool still_waiting(const struct call *call);
long read_bytes(struct call *call, uint64_t address, void *bytes, size_t length);
long read_text(struct call *call, uint64_t address, const char **text);
long write_bytes(struct call *call, uint64_t address, const void *bytes, size_t length);
unsigned long long status_field(struct call *call, const char *name, int base);
long borrow(struct call *call, int fd); /* needs HAS_GETFD; the call holds the copy */
long adopt_umask(struct call *call);
long add_descriptor(const struct call *call, int fd, bool closes_on_exec);
long give(struct call *call, int fd, bool closes_on_exec);
const char *own_link(struct call *call, int fd); /* a path that leads to one of our descriptors */

/* blocking.c: runs `attempt`, which returns -EINTR when interrupted, in a thread of its own. */
long defer(struct call *call, long (*attempt)(struct call *call, void *work), void *work);
bool start_thread(void *(*body)(void *), void *argument);

/* locate.c. A place is found by name from the root, and opened with no link on the way. So `path`
 * is what a change there would reach, whatever the run does meanwhile. */
struct place {
    const char *path; /* NULL for an object that has no name in the run's view */
    int folder;       /* -1 for an object that was reached through a descriptor */
    const char *name; /* in `folder`; a final slash is kept */
    int object;       /* O_PATH; -1 until open_object */
    bool exists;
    bool in_memory; /* a pipe, a socket or a memfd */
    struct stat st;
};
enum final_link {
    LINK_UNSEEN, /* as LINK_ENTRY, but nothing is learnt of what is there */
    LINK_ENTRY,  /* not followed, even with a final slash */
    LINK_STAY,
    LINK_FOLLOW
};
long locate(struct call *call, int dir, const char *text, enum final_link final,
            struct place *place);
long locate_descriptor(struct call *call, int fd, struct place *place);
long open_object(struct call *call, struct place *place);

/* files.c: the many forms of each call, as one request. */
struct request {
    long (*guard)(struct call *call, const struct request *r);
    int dir, dir2;
    const char *path, *path2;
    int flags;
    const __u64 *rest; /* the arguments that are particular to the operation */
};
long read_request(struct call *call);
long on_file_call(struct call *call);
long locate_request(struct call *call, const struct request *r, struct place *place);
struct verdict may_write(struct call *call, const struct place *place);

/* open.c, entries.c, metadata.c */
long guard_open(struct call *call, const struct request *r);
long guard_mkdir(struct call *call, const struct request *r);
long guard_mknod(struct call *call, const struct request *r);
long guard_symlink(struct call *call, const struct request *r);
long guard_link(struct call *call, const struct request *r);
long guard_rename(struct call *call, const struct request *r);
long guard_unlink(struct call *call, const struct request *r);
long guard_truncate(struct call *call, const struct request *r);
long guard_chmod(struct call *call, const struct request *r);
long guard_chown(struct call *call, const struct request *r);
long guard_times(struct call *call, const struct request *r);
long guard_setxattr(struct call *call, const struct request *r);
long guard_removexattr(struct call *call, const struct request *r);

/* repositories.c: whether there is, or may be, a repository anywhere in a folder. */
bool holds_repository(int dir, const char *name);

/* terminals.c: T2's ptys. */
bool is_own_terminal(const struct warden *w, const struct place *place);
long open_terminal(struct call *call, struct place *place, int flags);

/* processes.c */
long on_exec(struct call *call);
long on_new_process(struct call *call);
long on_memfd(struct call *call);
void prune_departed(struct warden *w);

/* signals.c */
long on_signal(struct call *call);
long on_process_call(struct call *call);
long on_join_group(struct call *call);

/* sockets.c, borrow.c, pairs.c */
long on_address(struct call *call);
long on_listen(struct call *call);
long on_socket(struct call *call);
void *serve_proxy(void *warden);
long on_datagram_pair(struct call *call);

/* watch.c */
void watch_call(struct call *call, long result);

/* lifetime.c */
typedef VEC(pid_t) pids;
pids all_processes(struct ctx *cx);
bool signal_member(const struct warden *w, pid_t pid, int signal); /* false: none, or dead */
void watch_run(struct warden *w, int children);
