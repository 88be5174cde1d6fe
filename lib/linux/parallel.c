#include "linux/parallel.h"

#include "linux/kernel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

enum { MOST_THREADS = 4 }; /* with the caller */

/* At its first thread, glibc takes this signal over. The command must inherit it unchanged. */
enum { SIGSETXID = 33, SIGNAL_SET_BYTES = 8 };

struct worker {
    struct ctx cx;
    const struct tasks *tasks;
    atomic_size_t *next;
    pthread_t thread;
    long id;
};

static void *work(void *object)
{
    struct worker *worker = object;
    const struct tasks *tasks = worker->tasks;
    worker->id = syscall(SYS_gettid);
    for (size_t index; (index = (*worker->next)++) < tasks->count;)
        tasks->run(&worker->cx, tasks->shared, index);
    return NULL;
}

static void free_memory(void *worker)
{
    ctx_free(&((struct worker *)worker)->cx);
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
    size_t wanted = MIN(tasks->count / tasks->per_thread, MOST_THREADS), started = 0;
    if (wanted < 2 || sched_getaffinity(0, sizeof all, &all) < 0) {
        run_one_by_one(cx, tasks);
        return;
    }
    cpu_set_t others = all;
    CPU_CLR((size_t)sched_getcpu(), &others);
    wanted = MIN(wanted - 1, (size_t)CPU_COUNT(&others));
    long disposition[4];
    syscall(SYS_rt_sigaction, SIGSETXID, NULL, disposition, SIGNAL_SET_BYTES);

    atomic_size_t next = 0;
    struct worker *workers = alloc(cx, wanted + 1, sizeof *workers);
    for (;; started++) {
        struct worker *worker = own(cx, &workers[started], free_memory);
        *worker = (struct worker){.tasks = tasks, .next = &next};
        if (started == wanted || pthread_create(&worker->thread, NULL, work, worker))
            break;
        /* As in move_to_other_processors, and below as in share_processors. */
        pthread_setaffinity_np(worker->thread, sizeof others, &others);
    }
    work(&workers[started]);
    while (started--) {
        pthread_setaffinity_np(workers[started].thread, sizeof all, &all);
        await_removal(&workers[started]);
    }
    syscall(SYS_rt_sigaction, SIGSETXID, disposition, NULL, SIGNAL_SET_BYTES);
}
