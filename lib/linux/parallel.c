#include "linux/parallel.h"

#include "linux/kernel.h"

#include <linux/futex.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

enum { MOST_THREADS = 4 /* with the caller */, STACK_BYTES = 256 << 10 };

/* At its first thread, glibc takes this signal over. The command must inherit it unchanged. */
enum { SIGSETXID = 33, SIGNAL_SET_BYTES = 8 };

struct team {
    const struct tasks *tasks;
    atomic_size_t next;
    atomic_int is_dismissed; /* a futex */
};

struct worker {
    struct ctx cx;
    struct team *team;
    pthread_t thread;
    long id;
};

static void take_tasks(struct ctx *cx, struct team *team)
{
    const struct tasks *tasks = team->tasks;
    for (size_t index; (index = team->next++) < tasks->count;)
        tasks->run(cx, tasks->shared, index);
}

static void *work(void *object)
{
    struct worker *worker = object;
    worker->id = syscall(SYS_gettid);
    take_tasks(&worker->cx, worker->team);
    /* Given a thread that has ended, pthread_setaffinity_np acts on its caller. */
    while (!worker->team->is_dismissed)
        syscall(SYS_futex, &worker->team->is_dismissed, FUTEX_WAIT_PRIVATE, false, NULL);
    return NULL;
}

static void free_memory(void *worker)
{
    ctx_free(&((struct worker *)worker)->cx);
}

/* The stack and the heap of a thread stay mapped, and count against a limit on memory. */
static bool start_worker(struct worker *worker)
{
    pthread_attr_t attributes;
    mallopt(M_ARENA_MAX, 1);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    return pthread_create(&worker->thread, &attributes, work, worker) == 0;
}

/* pthread_join returns a moment before the kernel has removed the thread. */
static void await_removal(const struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    while (syscall(SYS_tgkill, getpid(), worker->id, 0) == 0)
        syscall(SYS_sched_yield);
}

void run_in_parallel(struct ctx *cx, const struct tasks *tasks)
{
    cpu_set_t all;
    long disposition[4];
    size_t wanted = MIN(tasks->count / tasks->per_thread, MOST_THREADS), started = 0;
    if (wanted < 2 || sched_getaffinity(0, sizeof all, &all) < 0 ||
        syscall(SYS_rt_sigaction, SIGSETXID, NULL, disposition, SIGNAL_SET_BYTES) < 0) {
        run_one_by_one(cx, tasks);
        return;
    }
    cpu_set_t others = all;
    CPU_CLR((size_t)sched_getcpu(), &others); /* which ignores -1 */
    wanted = MIN(wanted - 1, (size_t)CPU_COUNT(&others));

    struct team team = {.tasks = tasks};
    struct worker *workers = alloc(cx, wanted, sizeof *workers);
    for (; started < wanted; started++) {
        struct worker *worker = own(cx, &workers[started], free_memory);
        worker->team = &team;
        if (!start_worker(worker))
            break;
        /* As in move_to_other_processors, and below as in share_processors. */
        pthread_setaffinity_np(worker->thread, sizeof others, &others);
    }
    take_tasks(cx, &team);
    for (size_t i = 0; i < started; i++)
        pthread_setaffinity_np(workers[i].thread, sizeof all, &all);
    team.is_dismissed = true;
    syscall(SYS_futex, &team.is_dismissed, FUTEX_WAKE_PRIVATE, MOST_THREADS);
    while (started--)
        await_removal(&workers[started]);
    syscall(SYS_rt_sigaction, SIGSETXID, disposition, NULL, SIGNAL_SET_BYTES);
}
