#include "cage-warden/serve.h"

#include "cage-warden/files/exec.h"
#include "cage-warden/files/home.h"
#include "cage-warden/files/look.h"
#include "cage-warden/files/quick.h"
#include "cage-warden/files/request.h"
#include "cage-warden/git/drafts.h"
#include "cage-warden/inner/questions.h"
#include "cage-warden/inner/runs.h"
#include "cage-warden/net/sockets.h"
#include "cage-warden/process/processes.h"
#include "cage-warden/process/shells.h"
#include "cage-warden/process/signals.h"
#include "cage-warden/process/sysv.h"
#include "cage-warden/processors.h"
#include "cage-warden/watch.h"
#include "cage-warden/workers.h"

#include <poll.h>
#include <sys/ioctl.h>

enum { NEVER = INT_MAX, RECENT_CALLERS = 8 };

static const struct service {
    long (*handle)(struct call *call);
    /* From this Landlock ABI on, the kernel refuses what we would, so the call may continue even
     * though the run can still change its arguments. */
    int checked_from;
} services[CALL_GROUPS] = {
    [CALLS_LANDLOCK] = {on_landlock, 1},
    [CALLS_AFFINITY] = {on_affinity, 1},
    [CALLS_EXEC] = {on_exec, 1},
    [CALLS_NEW_PROCESS] = {on_new_process, 1},
    [CALLS_CHILD_HANDLER] = {on_child_handler, 1},
    [CALLS_SYSV] = {on_sysv, 1}, /* ids are in registers */
    [CALLS_MEMFD] = {on_memfd, NEVER},
    [CALLS_SETID_CHMOD] = {on_file_call, NEVER},
    [CALLS_METADATA] = {on_file_call, NEVER},
    [CALLS_OPENAT2] = {on_file_call, NEVER}, /* but see may_continue */
    [CALLS_TRUNCATE] = {on_file_call, 3},
    [CALLS_WRITE] = {on_file_call, 1},
    [CALLS_DRAFT] = {on_draft_call, 1}, /* the run could always close or copy a descriptor */
    [CALLS_SHM_READ] = {on_file_call, 1},
    [CALLS_READ] = {on_file_call, 1},
    [CALLS_LOOK] = {on_file_call, 1},
    [CALLS_LOCK] = {on_lock, 1},
    [CALLS_LOOK_BY_PATH] = {on_look, 1},
    [CALLS_GETCWD] = {on_getcwd, 1},
    [CALLS_JOIN_GROUP] = {on_join_group, 1}, /* these three have only registers for arguments */
    [CALLS_SIGNAL] = {on_signal, 1},
    [CALLS_PROCESS] = {on_process_call, 1},
    [CALLS_PAIR_DATAGRAM] = {on_datagram_pair, NEVER},
    [CALLS_SOCKET_UNIX] = {on_socket, NEVER},
    [CALLS_SOCKET_UNIX_DATAGRAM] = {on_socket, NEVER},
    [CALLS_SOCKET_TCP] = {on_socket, NEVER},
    [CALLS_SOCKET_UDP] = {on_udp_socket, NEVER},
    [CALLS_SOCKET_IP] = {on_socket, NEVER},
    [CALLS_SOCKET_ROUTE] = {on_route_socket, NEVER},
    [CALLS_SOCKET_OTHER] = {on_socket, NEVER},
    [CALLS_ADDRESS] = {on_address, NEVER},
    [CALLS_LISTEN] = {on_listen, NEVER},   /* but see may_continue */
    [CALLS_PEER_NAME] = {on_peer_name, 1}, /* the run could always ask */
    [CALLS_SHARE_PORT] = {on_share_port, NEVER},
    [CALLS_ROUTE_REQUEST] = {on_route_call, 1}, /* allowed under any other number */
};

/* Landlock gives the run no right to write where anything is hidden, so other opens fail there. */
static bool opens_for_reading(const struct call *call)
{
    int flags = O_PATH;
    if (call->data.nr == SYS_openat)
        flags = int_argument(call, 2);
#ifdef SYS_open
    if (call->data.nr == SYS_open)
        flags = int_argument(call, 1);
#endif
    return (flags & (O_ACCMODE | O_PATH)) == O_RDONLY;
}

bool may_continue(const struct call *call)
{
    if (call->plan->read_traps & TRAP_TO_HIDE && opens_for_reading(call))
        return false;
    if (call->pattern->group == CALLS_LISTEN)
        return !must_perform_listen(call);
    if (call->pattern->group == CALLS_OPENAT2)
        return call->plan->any_open_is_safe;
    return call->plan->facts->landlock_abi >= services[call->pattern->group].checked_from;
}

static long handle(struct call *call)
{
    const struct call_rule *rule = &call->plan->calls[call->pattern->group];
    const struct service *service = &services[call->pattern->group];
    if (ends_hidden_program(call))
        return -EACCES;
    /* execve can change a thread's id, and the others can set its processors. */
    if (call->pattern->group == CALLS_EXEC || call->pattern->group == CALLS_PROCESS)
        unpin();
    if (rule->action == CALL_DENY)
        return deny_call(call, call->pattern->group);
    if (rule->action != CALL_ASK || !service->handle)
        return -ENOSYS;
    long result = service->handle(call);
    return result == CONTINUE && !may_continue(call) ? -EACCES : result;
}

static void answer(struct call *call)
{
    long result = call->pattern && find_inner_run(call) ? handle(call) : -ENOSYS;
    if (result < 0)
        record_call(call);
    ctx_free(&call->cx);
    release_copy(call);
    release_inner_run(call->inner);
    if (result != ANSWERED_LATER)
        send_answer(call->warden, call->id, result);
}

/* Returns false when no process is left under the filter. */
static bool receive(int listener, struct seccomp_notif *received)
{
    schedule_as_receiver(has_several_receivers());
    for (;;) {
        *received = (struct seccomp_notif){0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, received) == 0)
            return true;
        /* ENOENT: the caller was interrupted, or nobody is left. */
        if (errno != ENOENT && errno != EINTR)
            _exit(EXIT_REFUSED);
        if (poll(&(struct pollfd){.fd = listener}, 1, 0) > 0)
            return false;
    }
}

static bool could_be_loading(const struct call *call)
{
    enum call_group group = call->pattern ? call->pattern->group : CALL_GROUPS;
    return group == CALLS_EXEC || group == CALLS_NEW_PROCESS || group == CALLS_READ ||
           group == CALLS_LOOK_BY_PATH;
}

void serve(struct warden *w, unsigned seat)
{
    struct caller recent[RECENT_CALLERS];
    EACH_OF (caller, recent)
        *caller = unknown_caller();
    for (struct seccomp_notif received; receive(w->listener, &received);) {
        struct call call = {.warden = w,
                            .plan = w->plan,
                            .id = received.id,
                            .thread = (pid_t)received.pid,
                            .data = received.data,
                            .pattern = filter_match(w->plan->calls, &received.data),
                            .caller = &recent[received.pid % RECENT_CALLERS]};
        call.turn = begin_turn(seat, call.thread, could_be_loading(&call));
        if (call.caller->thread != call.thread)
            forget_caller(call.caller);
        call.caller->thread = call.thread;
        answer(&call);
        if (!end_turn(call.turn) || leaves_seat(seat))
            break;
    }
    unpin();
    EACH_OF (caller, recent)
        forget_caller(caller);
}
