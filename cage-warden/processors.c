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

void pin_receiver(void)
{
    if (pinned)
        return;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    pthread_mutex_lock(&mutex);
    if (!pinned && sched_setaffinity(0, sizeof here, &here) == 0)
        pinned = gettid();
    pthread_mutex_unlock(&mutex);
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
