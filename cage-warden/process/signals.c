#include "cage-warden/process/signals.h"

#include "cage-warden/inner/runs.h"
#include "cage-warden/inner/verdicts.h"
#include "cage-warden/process/lifetime.h"
#include "cage-warden/watch.h"

#include <signal.h>

/* Each leads a session of its own, though the linker may not have made its own yet. */
bool is_helper(const struct call *call, pid_t pid)
{
    const struct run *run = &call->warden->run;
    pid_t session = pid > 0 ? getsid(pid) : 0;
    if (session < 0) /* a security module may keep it from us */
        return errno != ESRCH;
    return session > 0 &&
           (session == getpid() || session == run->proxy_pid || pid == run->undo.linker_pid);
}

static long judge_target(struct call *call, pid_t pid, bool others_too)
{
    if (pid <= 0)
        return -EINVAL;
    if (is_in_callers_run(call, pid))
        return CONTINUE;
    if (getpgid(pid) < 0)
        return -ESRCH;
    return others_too && !is_helper(call, pid) ? CONTINUE : -EPERM;
}

/* The command's group may hold its owner too, so the run's members are signalled one by one.
 * `target` is kill's first argument. */
static long signal_many(struct call *call, pid_t target, int signal)
{
    const struct warden *w = call->warden;
    pid_t group = target == 0 ? getpgid(call->thread) : -target;
    pid_t caller = caller_process(call);
    pids all = all_processes(&call->cx), members = {0};
    bool strangers = false;
    EACH (pid, all) {
        if (target == -1 ? *pid == caller : getpgid(*pid) != group)
            continue;
        if (is_in_callers_run(call, *pid))
            PUSH(&call->cx, members, *pid);
        else
            strangers = true;
    }
    if (!members.n)
        return strangers && target != -1 ? -EPERM : -ESRCH;
    /* Not for 0: another thread could move the caller to another group first. */
    if (target < -1 && !strangers)
        return CONTINUE;
    EACH (pid, members)
        signal_marked(w, mark_of(call->inner), *pid, signal);
    return 0;
}

static long judge_signal(struct call *call, pid_t target)
{
    bool others_too = call->plan->any_signal, is_owner = call->data.nr == SYS_fcntl;
    if (target > 0 || !(is_owner || call->data.nr == SYS_kill))
        return judge_target(call, target, others_too);
    if (target == INT_MIN)
        return -ESRCH;
    /* A helper's group goes by its pid. */
    if (others_too && target != -1)
        return is_helper(call, -target) ? -EPERM : CONTINUE;
    if (is_owner)
        return target ? -EPERM : CONTINUE;
    int signal = int_argument(call, 1);
    return signal < 0 || signal > SIGRTMAX ? -EINVAL : signal_many(call, target, signal);
}

static long note_outside(struct call *call, long result, enum op op, const char *target)
{
    if (result != -EPERM)
        return result;
    return deny(call, EPERM, op, target, class_info[CLASS_PROCESS_ACCESS].name);
}

long on_signal(struct call *call)
{
    pid_t target = int_argument(call, call->data.nr == SYS_fcntl ? 2 : 0);
    return note_outside(call, judge_signal(call, target), OP_SIGNAL,
                        format(&call->cx, "%d", target));
}

long on_process_call(struct call *call)
{
    bool has_kind = call->data.nr == SYS_setpriority || call->data.nr == SYS_ioprio_set;
    pid_t target = int_argument(call, has_kind ? 1 : 0);
    long result = judge_target(call, target, caller_waives(call, CLASS_PROCESS_ACCESS));
    return note_outside(call, result, OP_SYSCALL, call_name(call));
}

static long judge_group(struct call *call)
{
    pid_t first_group = call->inner ? call->inner->first_group : call->warden->run.first_group;
    pid_t group = int_argument(call, 1);
    if (is_helper(call, group))
        return -EPERM;
    if (group == first_group || call->plan->any_signal || is_in_callers_run(call, group))
        return CONTINUE;
    pids all = all_processes(&call->cx); /* its leader may have gone */
    EACH (pid, all)
        if (getpgid(*pid) == group && !is_in_callers_run(call, *pid))
            return -EPERM;
    return CONTINUE;
}

long on_join_group(struct call *call)
{
    return note_outside(call, judge_group(call), OP_SYSCALL, call_name(call));
}
