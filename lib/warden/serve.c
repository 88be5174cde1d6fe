/* Receives each trapped call, finds who handles it, and answers. */
#include "warden/internal.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum { NEVER = INT_MAX };

static const struct service {
    long (*handle)(struct call *call);
    /* From this Landlock ABI on, the kernel refuses what we would, so the call may continue even
     * though the run can still change its arguments. */
    int checked_from;
} services[CALL_GROUPS] = {
    [CALLS_EXEC] = {on_exec, 1},
    [CALLS_NEW_PROCESS] = {on_new_process, 1},
    [CALLS_MEMFD] = {on_memfd, NEVER},
    [CALLS_METADATA] = {on_file_call, NEVER},
    [CALLS_TRUNCATE] = {on_file_call, 3},
    [CALLS_WRITE] = {on_file_call, 1},
    [CALLS_SHM_READ] = {on_file_call, 1},
    [CALLS_READ] = {on_file_call, 1},
    [CALLS_LOOK] = {on_file_call, 1},
    [CALLS_JOIN_GROUP] = {on_join_group, 1}, /* these three have only registers for arguments */
    [CALLS_SIGNAL] = {on_signal, 1},
    [CALLS_PROCESS] = {on_process_call, 1},
    [CALLS_PAIR_DATAGRAM] = {on_datagram_pair, NEVER},
    [CALLS_SOCKET_UNIX] = {on_socket, NEVER},
    [CALLS_SOCKET_TCP] = {on_socket, NEVER},
    [CALLS_SOCKET_UDP] = {on_socket, NEVER},
    [CALLS_SOCKET_IP] = {on_socket, NEVER},
    [CALLS_SOCKET_ROUTE] = {on_socket, NEVER},
    [CALLS_SOCKET_OTHER] = {on_socket, NEVER},
    [CALLS_ADDRESS] = {on_address, NEVER},
    [CALLS_LISTEN] = {on_listen, NEVER},
};

static bool may_continue(const struct call *call)
{
    return call->pattern &&
           call->plan->facts->landlock_abi >= services[call->pattern->group].checked_from;
}

long refuse(const struct call *call, int error)
{
    return may_continue(call) ? CONTINUE : -error;
}

void answer(struct call *call, long result)
{
    int listener = call->warden->listener;
    struct seccomp_notif_resp response = {.id = call->id};
    if (call->plan->facts->watch && call->pattern && result < 0)
        watch_call(call, result);
    bool gives = call->gift >= 0 && result >= 0;
    if (gives)
        result = add_descriptor(call, call->gift, call->gift_closes_on_exec);
    bool answered = gives && result >= 0 && call->gift_is_inert;
    if (result == CONTINUE && may_continue(call))
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = result == CONTINUE ? -EACCES : (int)result;
    else
        response.val = result;
    /* Our descriptors go first: while we hold a file open for writing, it cannot be executed. */
    fd_close(&call->gift);
    ctx_free(&call->cx);
    free(call);
    if (!answered)
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static long handle(struct call *call)
{
    call->pattern = filter_match(call->plan->calls, &call->data);
    if (!call->pattern)
        return -ENOSYS;
    call->name = call_names + call->pattern->name;
    const struct call_rule *rule = &call->plan->calls[call->pattern->group];
    const struct service *service = &services[call->pattern->group];
    if (rule->action == CALL_DENY)
        return -rule->error;
    return rule->action == CALL_ASK && service->handle ? service->handle(call) : -ENOSYS;
}

void *serve(void *warden)
{
    struct warden *w = warden;
    for (;;) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a deferred call is freed by its thread */
        struct seccomp_notif received = {0};
        if (ioctl(w->listener, SECCOMP_IOCTL_NOTIF_RECV, &received) < 0) {
            /* ENOENT: the caller was interrupted, or nobody is left. */
            if (errno != ENOENT && errno != EINTR)
                _exit(EXIT_REFUSED);
            if (poll(&(struct pollfd){.fd = w->listener}, 1, 0) > 0)
                return NULL;
            continue;
        }
        struct call *call = malloc(sizeof *call);
        if (!call)
            _exit(EXIT_REFUSED);
        *call = (struct call){.warden = w,
                              .plan = w->plan,
                              .id = received.id,
                              .thread = (pid_t)received.pid,
                              .data = received.data,
                              .known = &w->recent[received.pid % COUNT(w->recent)],
                              .gift = -1};
        long result = handle(call);
        if (result != DEFERRED)
            answer(call, result);
    }
}
