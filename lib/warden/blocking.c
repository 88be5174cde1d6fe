/* Calls that can wait for ever. While we work on a call, only a fatal signal wakes its caller. So
 * the thread is interrupted now and then to see whether the caller is gone or has a signal. */
#include "warden/internal.h"

#include <signal.h>
#include <time.h>

enum { MOST_BLOCKED = 2048, STACK_BYTES = 256 * 1024, LOOK_UP_NS = 20 * 1000 * 1000 };
enum { ERESTARTSYS = 512 }; /* on its way out, the kernel makes this a restart or EINTR */

struct job {
    struct call *call;
    long (*attempt)(struct call *call, void *work);
    void *work;
};

bool start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_create(&thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    errno = error;
    return !error;
}

/* 0 to go on waiting. ERESTARTSYS is right only for the thread that takes the signal, and the
 * kernel offers one that is sent to a process to its first thread. */
static long interruption(const struct call *call)
{
    struct call now = {.thread = call->thread};
    unsigned long long open = ~status_field(&now, "SigBlk", 16);
    bool own = status_field(&now, "SigPnd", 16) & open;
    bool shared = status_field(&now, "ShdPnd", 16) & open;
    bool first = status_field(&now, "Tgid", 10) == (unsigned)call->thread;
    ctx_free(&now.cx);
    return !still_waiting(call)       ? -ESRCH
           : own || (shared && first) ? -ERESTARTSYS
           : shared                   ? -EINTR
                                      : 0;
}

static long wait_out(const struct job *job)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};
    event._sigev_un._tid = gettid();
    struct itimerspec often = {{0, LOOK_UP_NS}, {0, LOOK_UP_NS}};
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return -ENOMEM;
    long result = result_of(timer_settime(timer, 0, &often, NULL));
    while (!result) {
        pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
        result = job->attempt(job->call, job->work);
        pthread_sigmask(SIG_BLOCK, &alarm, NULL);
        if (result != -EINTR)
            break;
        result = interruption(job->call);
    }
    timer_delete(timer);
    return result;
}

static void *run_job(void *argument)
{
    const struct job *job = argument;
    struct warden *w = job->call->warden;
    answer(job->call, wait_out(job));
    w->blocked_calls--;
    return NULL;
}

long defer(struct call *call, long (*attempt)(struct call *call, void *work), void *work)
{
    struct warden *w = call->warden;
    struct job *job = alloc(&call->cx, 1, sizeof *job);
    *job = (struct job){call, attempt, work};
    call->known = NULL;
    if (++w->blocked_calls <= MOST_BLOCKED && start_thread(run_job, job))
        return DEFERRED;
    w->blocked_calls--;
    return -ENOMEM;
}
