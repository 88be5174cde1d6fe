#include "cage-warden/processors.h"

#include "linux/kernel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t pinned;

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

/* A signal can interrupt a call until we have received it. From Linux 6.12, a thread that asks for
 * a short time slice runs sooner after it is woken. With SCHED_BATCH it does not take the processor
 * back from a caller that has just got its descriptor. */
void schedule_as_receiver(void)
{
    struct scheduling attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.policy = SCHED_BATCH;
    attributes.runtime_ns = 100000;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static _Thread_local pid_t this_thread;
static _Thread_local size_t this_processor;

static bool pin(pid_t thread)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(this_processor, &here);
    return sched_setaffinity(thread, sizeof here, &here) == 0;
}

void pin_receiver(void)
{
    if (pinned)
        return;
    this_thread = gettid();
    this_processor = (size_t)sched_getcpu();
    pthread_mutex_lock(&mutex);
    if (!pinned && pin(this_thread))
        pinned = this_thread;
    pthread_mutex_unlock(&mutex);
}

bool is_pinned(void)
{
    return this_thread && pinned == this_thread;
}

bool pin_caller(pid_t caller, cpu_set_t *own)
{
    if (!is_pinned() || sched_getaffinity(caller, sizeof *own, own) < 0)
        return false;
    return CPU_ISSET(this_processor, own) && CPU_COUNT(own) > 1 && pin(caller);
}

void unpin_receiver(void)
{
    if (!pinned)
        return;
    cpu_set_t all = all_processors();
    pthread_mutex_lock(&mutex);
    if (pinned)
        sched_setaffinity(pinned, sizeof all, &all);
    pinned = 0;
    pthread_mutex_unlock(&mutex);
}
