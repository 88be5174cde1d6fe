/* New processes and programs: the run's own /proc, "exec": "never", and code in memory. */
#include "warden/internal.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>

union departure {
    struct {
        pid_t pid;
        int fd;
    };
    uint64_t packed;
};

void prune_departed(struct warden *w)
{
    struct epoll_event events[64];
    pthread_mutex_lock(&w->pruning);
    int count;
    do {
        count = epoll_wait(w->departures, events, COUNT(events), 0);
        for (int i = 0; i < count; i++) {
            union departure gone = {.packed = events[i].data.u64};
            atomic_compare_exchange_strong(&w->newest, &(int){gone.pid}, 0);
            hide_process(gone.pid);
            epoll_ctl(w->departures, EPOLL_CTL_DEL, gone.fd, NULL);
            close(gone.fd);
        }
    } while (count == COUNT(events));
    pthread_mutex_unlock(&w->pruning);
}

/* A process that cannot be shown only lacks its entry. */
long on_new_process(struct call *call)
{
    struct warden *w = call->warden;
    if (call->thread == w->newest) /* a new program calls twice */
        return CONTINUE;
    OWNED int process = open_pidfd(call->thread); /* fails for a mere thread */
    if (process < 0 || !still_waiting(call))
        return CONTINUE;
    if (!show_process(w->run.proc, call->thread)) {
        if (access(format(&call->cx, "/proc/%d/stat", call->thread), F_OK) == 0)
            return CONTINUE;
        prune_departed(w); /* the pid's last owner may still be shown */
        if (!show_process(w->run.proc, call->thread))
            return CONTINUE;
    }
    union departure entry = {{call->thread, process}};
    struct epoll_event event = {EPOLLIN, {.u64 = entry.packed}};
    w->newest = call->thread;
    if (epoll_ctl(w->departures, EPOLL_CTL_ADD, process, &event) == 0) {
        fd_take(&process);
    } else {
        w->newest = 0;
        hide_process(call->thread);
    }
    return CONTINUE;
}

/* The launcher's end of the channel closes when its execve has succeeded. */
static bool has_started(const struct warden *w)
{
    return poll(&(struct pollfd){.fd = w->run.channel}, 1, 0) != 0;
}

long on_exec(struct call *call)
{
    if (call->plan->facts->watch)
        read_request(call);
    if (call->plan->policy->exec == EXEC_NEVER && has_started(call->warden))
        return -EACCES;
    return call->plan->calls[CALLS_NEW_PROCESS].action == CALL_ASK ? on_new_process(call)
                                                                   : CONTINUE;
}

/* Without a mode that allows it, a memfd cannot be executed; and we keep that mode from it. */
long on_memfd(struct call *call)
{
    const char *name;
    unsigned flags = (unsigned)int_argument(call, 1);
    long result = read_text(call, call->data.args[0], &name);
    if (!result)
        result = give(call, memfd_create(name, flags | MFD_CLOEXEC), flags & MFD_CLOEXEC);
    return result < 0 ? result : result_of(fchmod(call->gift, DEFFILEMODE));
}
