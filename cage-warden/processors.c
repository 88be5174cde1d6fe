#include "cage-warden/processors.h"

#include "cage-warden/workers.h"
#include "linux/tag.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static struct {
    pthread_mutex_t mutex;
    const struct warden *_Atomic warden; /* NULL if nothing is pinned */
    pid_t receiver;
    _Atomic pid_t caller; /* 0 if only the receiver is pinned */
    cpu_set_t callers_own;
} pins = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* The main thread is never pinned. */
static cpu_set_t all_processors(void)
{
    cpu_set_t all;
    CPU_ZERO(&all);
    sched_getaffinity(getpid(), sizeof all, &all);
    return all;
}

int count_processors(void)
{
    cpu_set_t all = all_processors();
    return CPU_COUNT(&all);
}

/* With SCHED_BATCH a receiver does not take the processor back from a caller that has just got its
 * descriptor. A signal can interrupt a call until we have received it, and from Linux 6.12 a thread
 * with a short time slice runs sooner after it is woken. But several such receivers would be back
 * at the listener early, where one caller draws them all to its processor. */
void schedule_as_receiver(bool is_one_of_several)
{
    enum { SHORT_SLICE_NS = 100000, DEFAULT_SLICE = 0 };
    static _Thread_local int present_slice = -1;
    int slice = is_one_of_several ? DEFAULT_SLICE : SHORT_SLICE_NS;
    if (slice == present_slice)
        return;
    present_slice = slice;
    struct scheduling attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 ||
        (attributes.policy != SCHED_OTHER && attributes.policy != SCHED_BATCH))
        return;
    attributes.policy = SCHED_BATCH;
    attributes.runtime_ns = (unsigned)slice;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void pin(pid_t thread, size_t processor)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(processor, &one);
    sched_setaffinity(thread, sizeof one, &one);
}

static bool can_pin_caller(const struct call *call, size_t processor, cpu_set_t *callers_own)
{
    if (sched_getaffinity(call->thread, sizeof *callers_own, callers_own) < 0)
        return false;
    return CPU_ISSET(processor, callers_own) && CPU_COUNT(callers_own) > 1 && still_waiting(call);
}

void pin_together(const struct call *call)
{
    if (pins.warden)
        return;
    size_t processor = (size_t)sched_getcpu();
    pthread_mutex_lock(&pins.mutex);
    if (!pins.warden) {
        pins.receiver = gettid();
        pins.warden = call->warden;
        pin(pins.receiver, processor);
        if (call->plan->calls[CALLS_AFFINITY].action == CALL_ASK &&
            can_pin_caller(call, processor, &pins.callers_own)) {
            pins.caller = call->thread;
            pin(pins.caller, processor);
        }
    }
    pthread_mutex_unlock(&pins.mutex);
}

/* A caller with one thread cannot see what we do while it waits. */
long add_descriptor_nearby(struct call *call, int fd, bool closes_on_exec)
{
    if (!has_lone_caller())
        return add_descriptor(call, fd, closes_on_exec);
    pin_together(call);
    size_t processor = (size_t)sched_getcpu();
    cpu_set_t own;
    if (pins.caller || !has_one_thread(call) || !can_pin_caller(call, processor, &own))
        return add_descriptor(call, fd, closes_on_exec);
    pin(call->thread, processor);
    long result = add_descriptor(call, fd, closes_on_exec);
    if (result >= 0 || has_tag(call->thread, call->warden->run.tag))
        sched_setaffinity(call->thread, sizeof own, &own);
    return result;
}

void unpin(void)
{
    if (!pins.warden)
        return;
    cpu_set_t all = all_processors();
    pthread_mutex_lock(&pins.mutex);
    if (pins.warden) {
        sched_setaffinity(pins.receiver, sizeof all, &all);
        if (pins.caller && has_tag(pins.caller, pins.warden->run.tag))
            sched_setaffinity(pins.caller, sizeof pins.callers_own, &pins.callers_own);
        pins.caller = 0;
        pins.warden = NULL;
    }
    pthread_mutex_unlock(&pins.mutex);
}

long on_affinity(struct call *call)
{
    (void)call;
    unpin();
    return CONTINUE;
}
