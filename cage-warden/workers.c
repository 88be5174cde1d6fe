#include "cage-warden/workers.h"

#include "base/text.h"
#include "cage-warden/processors.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/wait.h>

enum { MOST_WORKERS = 2048, STACK_BYTES = 256 * 1024 };
enum { CALLS_TO_LOAD = 8 };
enum { MOST_SEATS = 8, SEAT_SHIFT = 56 };
/* In calls of one thread in a row, or in changes of caller. */
enum { PIN_AFTER = 2, PIN_FOR = 1024, ALONE_AFTER = 128, CHANGES_PER_CHECK = 8 };
enum { SLOW_MS = 2, RUSH_MS = 10, RUSH_CALLS = 16, SIGNAL_CHECK_MS = 20, WARY_CALLS = 64 };
enum { ERESTARTSYS = 512 }; /* on its way out, the kernel makes this a restart or EINTR */

struct waiter {
    const struct call *call;
    pthread_t thread;
    LIST_ENTRY(waiter) link;
};

static struct {
    struct warden *warden;
    void (*receive)(struct warden *w, unsigned seat);
    /* For each seat, with its number in the top bits. Odd while the receiver works on a call.
     * Whoever makes it even again is the receiver. */
    _Atomic uint64_t turns[MOST_SEATS];
    atomic_uint seats; /* a bit for each that is taken */
    atomic_int count;
    atomic_int wary_calls; /* left since the monitor last met a slow call */

    _Atomic pid_t caller;
    atomic_uint streak, changes;

    atomic_bool has_monitor, monitor_sleeps;
    int alarm;  /* an eventfd that wakes the monitor */
    int events; /* an epoll of that, and of the waiters' processes */
    pthread_mutex_t lock;
    LIST_HEAD(, waiter) waiters;
} workers = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_rwlock_t starting = PTHREAD_RWLOCK_INITIALIZER;

void hold_new_ids(void)
{
    pthread_rwlock_rdlock(&starting);
}

void release_new_ids(void)
{
    pthread_rwlock_unlock(&starting);
}

bool start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    unpin(); /* or the new thread would be pinned too */
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_rwlock_wrlock(&starting);
    int error = pthread_create(&thread, &attributes, body, argument);
    pthread_rwlock_unlock(&starting);
    pthread_attr_destroy(&attributes);
    errno = error;
    return !error;
}

pid_t start_child(void)
{
    pthread_rwlock_wrlock(&starting);
    pid_t child = fork_quietly(CLONE_FILES, NULL);
    if (child != 0)
        pthread_rwlock_unlock(&starting);
    return child;
}

long result_of_child(pid_t child)
{
    int status;
    if (child < 0 || waitpid(child, &status, __WALL | __WNOTHREAD) < 0)
        return -errno;
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

static void *monitor(void *unused);

static unsigned seat_of(uint64_t turn)
{
    return (unsigned)(turn >> SEAT_SHIFT);
}

static bool is_busy(uint64_t turn)
{
    return turn % 2;
}

bool end_turn(uint64_t turn)
{
    return atomic_compare_exchange_strong(&workers.turns[seat_of(turn)], &turn, turn + 1);
}

static void *take_seat(void *argument)
{
    uint64_t turn = (uintptr_t)argument;
    if (!is_busy(turn) || end_turn(turn))
        workers.receive(workers.warden, seat_of(turn));
    unpin(); /* while this thread's id is still its own */
    workers.count--;
    return NULL;
}

static bool start_receiver(uint64_t turn)
{
    if (++workers.count <= MOST_WORKERS && start_thread(take_seat, (void *)(uintptr_t)turn))
        return true;
    workers.count--;
    return false;
}

static int count_idle_receivers(unsigned seats)
{
    int idle = 0;
    for (unsigned seat = 0; seat < MOST_SEATS; seat++)
        idle += seats & 1U << seat && !is_busy(workers.turns[seat]);
    return idle;
}

static void add_seat_if_calls_wait(void)
{
    unsigned seats = workers.seats, seat = (unsigned)__builtin_ctz(~seats);
    struct pollfd waiting = {workers.warden->listener, POLLIN, 0};
    if (seat >= MOST_SEATS || count_idle_receivers(seats) || poll(&waiting, 1, 0) <= 0)
        return;
    if (__builtin_popcount(seats) >= count_processors())
        return;
    if (atomic_compare_exchange_strong(&workers.seats, &seats, seats | 1U << seat) &&
        !start_receiver(workers.turns[seat]))
        workers.seats &= ~(1U << seat);
}

bool has_several_receivers(void)
{
    return __builtin_popcount(workers.seats) > 1;
}

bool leaves_seat(unsigned seat)
{
    unsigned seats = workers.seats, others = seats & ~(1U << seat);
    int enough = workers.streak >= ALONE_AFTER ? 1 : 2;
    return others && count_idle_receivers(others) >= enough &&
           atomic_compare_exchange_strong(&workers.seats, &seats, others);
}

/* Only the monitor would unpin a caller that makes no further call. */
bool has_lone_caller(void)
{
    return workers.has_monitor && workers.streak >= PIN_AFTER && !has_several_receivers();
}

/* Now and then the scheduler may choose a new place for a lone caller. */
static void follow_callers(pid_t caller)
{
    bool is_new = atomic_exchange(&workers.caller, caller) != caller;
    if (is_new)
        workers.streak = 0;
    if (workers.streak++ % PIN_FOR == 0)
        unpin();
    if (is_new && ++workers.changes % CHANGES_PER_CHECK == 0)
        add_seat_if_calls_wait();
}

static bool start_monitor(void)
{
    if (!workers.has_monitor)
        workers.has_monitor = start_thread(monitor, NULL);
    return workers.has_monitor;
}

/* The shortest runs only load their program, and end sooner without a monitor. */
uint64_t begin_turn(unsigned seat, pid_t caller, bool could_be_loading)
{
    if (!could_be_loading || workers.turns[0] > 2 * (uint64_t)CALLS_TO_LOAD)
        start_monitor();
    uint64_t turn = ++workers.turns[seat];
    if (workers.monitor_sleeps && atomic_exchange(&workers.monitor_sleeps, false))
        eventfd_write(workers.alarm, 1);
    follow_callers(caller);
    return turn;
}

bool expect_delay(const struct call *call)
{
    return workers.turns[seat_of(call->turn)] != call->turn || start_receiver(call->turn);
}

bool allow_for_delay(const struct call *call)
{
    if (!start_monitor())
        return false;
    if (workers.wary_calls <= 0)
        return true;
    workers.wary_calls--;
    return expect_delay(call);
}

/* A caller first sleeps interruptibly. When the kernel picks it to take a signal, it finds that we
 * have its call, and sleeps on in state D. Pending signals would not tell which thread was picked,
 * and a thread that was not would see ERESTARTSYS as its errno. */
static bool has_signal(const struct call *call)
{
    CTX(cx);
    const char *line = file_read_all(&cx, AT_FDCWD, format(&cx, "%d/stat", call->thread), SIZE_MAX);
    const char *name_end = line ? strrchr(line, ')') : NULL;
    return name_end && after(name_end, ") D");
}

/* 0 to go on waiting. No call may wait on in a receiver's seat. */
static long interruption(const struct call *call)
{
    bool signalled = has_signal(call);
    if (!still_waiting(call))
        return -ESRCH;
    if (signalled)
        return -ERESTARTSYS;
    return expect_delay(call) ? 0 : -ENOMEM;
}

long wait_interruptibly(struct call *call, long (*attempt)(struct call *call, const void *work),
                        const void *work)
{
    if (!start_monitor())
        return -ENOMEM;
    OWNED int process = open_pidfd(caller_process(call));
    epoll_ctl(workers.events, EPOLL_CTL_ADD, process,
              &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    struct waiter waiter = {.call = call, .thread = pthread_self()};
    pthread_mutex_lock(&workers.lock);
    LIST_INSERT_HEAD(&workers.waiters, &waiter, link);
    pthread_mutex_unlock(&workers.lock);
    if (atomic_exchange(&workers.monitor_sleeps, false))
        eventfd_write(workers.alarm, 1);

    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    long result;
    do {
        pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
        result = attempt(call, work);
        pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    } while (result == -EINTR && !(result = interruption(call)));

    pthread_mutex_lock(&workers.lock);
    LIST_REMOVE(&waiter, link);
    pthread_mutex_unlock(&workers.lock);
    return result;
}

static void interrupt_waiters(void)
{
    struct waiter *waiter;
    pthread_mutex_lock(&workers.lock);
    LIST_FOREACH(waiter, &workers.waiters, link)
    if (interruption(waiter->call))
        pthread_kill(waiter->thread, SIGALRM);
    pthread_mutex_unlock(&workers.lock);
}

/* Counts the calls that are under way, or have come since `turns` was last filled. */
static uint64_t read_turns(uint64_t turns[MOST_SEATS])
{
    uint64_t calls = 0;
    for (unsigned seat = 0; seat < MOST_SEATS; seat++) {
        uint64_t turn = workers.turns[seat];
        calls += (turn + 1) / 2 - turns[seat] / 2;
        turns[seat] = turn;
    }
    return calls;
}

/* How long the monitor may sleep if no call came during its last sleep. A call or a waiter that
 * comes after the flag is set rings the alarm. */
static int idle_timeout(uint64_t turns[MOST_SEATS])
{
    unpin();
    workers.monitor_sleeps = true;
    if (read_turns(turns))
        return SLOW_MS;
    pthread_mutex_lock(&workers.lock);
    bool waiting = !LIST_EMPTY(&workers.waiters);
    pthread_mutex_unlock(&workers.lock);
    return waiting ? SIGNAL_CHECK_MS : -1;
}

static void *monitor(void *unused)
{
    long long next_check = 0;
    uint64_t turns[MOST_SEATS] = {0};
    for (read_turns(turns);;) {
        /* While quick calls follow one another, each look would only get in their way. */
        uint64_t calls = read_turns(turns);
        int timeout = calls ? SLOW_MS : idle_timeout(turns);
        if (calls >= RUSH_CALLS)
            timeout = RUSH_MS;
        struct epoll_event event;
        int ready = epoll_wait(workers.events, &event, 1, timeout);
        eventfd_t rings;
        bool caller_ended = ready > 0 && eventfd_read(workers.alarm, &rings) < 0;
        for (unsigned seat = 0; seat < MOST_SEATS && !ready; seat++)
            if (is_busy(turns[seat]) && workers.turns[seat] == turns[seat]) {
                workers.wary_calls = WARY_CALLS;
                start_receiver(turns[seat]);
            }
        if (caller_ended || now_ms() >= next_check) {
            interrupt_waiters();
            next_check = now_ms() + SIGNAL_CHECK_MS;
        }
    }
    return unused;
}

static void ignore(int signal)
{
    (void)signal;
}

bool workers_start(struct warden *w, void (*receive)(struct warden *w, unsigned seat))
{
    for (uint64_t seat = 0; seat < MOST_SEATS; seat++)
        workers.turns[seat] = seat << SEAT_SHIFT;
    workers.seats = 1;
    workers.warden = w;
    workers.receive = receive;
    workers.alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    workers.events = epoll_create1(EPOLL_CLOEXEC);
    return epoll_ctl(workers.events, EPOLL_CTL_ADD, workers.alarm,
                     &(struct epoll_event){.events = EPOLLIN}) == 0 &&
           sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0;
}
