#include "cage-warden/process/restart.h"

#include "cage-warden/workers.h"

#include <elf.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/queue.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { ERESTARTNOINTR = 513 }; /* the kernel makes the call again, after any signal's handler */
enum { INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << 8, CALL_STOP = SIGTRAP | 0x80, GONE = 0 };

/* The new arguments lie below the stack's red zone. A thread's stack may end soon after that: Go
 * keeps about 800 bytes free. */
enum { RED_ZONE = 128, ROOM_ON_ANY_STACK = 512, ROOM_ON_MAIN_STACK = 1 << 16 };

#if defined(__x86_64__)
enum { FIRST_PRESERVED_ARGUMENT = 0 };

static unsigned long long *argument_in(struct user_regs_struct *registers, int position)
{
    return position ? &registers->rsi : &registers->rdi;
}
#elif defined(__aarch64__)
enum { FIRST_PRESERVED_ARGUMENT = 1 }; /* x0 takes the result */

static unsigned long long *argument_in(struct user_regs_struct *registers, int position)
{
    return &registers->regs[position];
}
#endif

struct tracee {
    struct call *call;
    struct new_arguments arguments;
    VEC(uint64_t) later_words; /* argv from argv[1] on, with its NULL */
    pid_t thread;              /* execve may change it */
    int stop;
    uint64_t path_address;
    long answer; /* for the new call */
    LIST_ENTRY(tracee) link;
};

static pthread_rwlock_t tracing = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, tracee) restarted;

bool exclude_tracing(bool waits)
{
    return (waits ? pthread_rwlock_wrlock(&tracing) : pthread_rwlock_trywrlock(&tracing)) == 0;
}

void allow_tracing(void)
{
    pthread_rwlock_unlock(&tracing);
}

/* Not told by the arguments: on arm64, seccomp may report the first as it was before we set it. */
long answer_if_restarted(struct call *call)
{
    long answer = 0;
    const struct tracee *t;
    pthread_mutex_lock(&list_lock);
    LIST_FOREACH(t, &restarted, link)
    if (t->call->thread == call->thread) {
        answer = t->answer;
        call->data.args[t->arguments.position] = t->path_address;
    }
    pthread_mutex_unlock(&list_lock);
    return answer;
}

static bool trace(const struct tracee *t, int request, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, request, t->thread, address, data) >= 0;
}

/* A thread that ends is passed on to its parent. If that is us, its status is the relay's, so we
 * look at each event before we take it. */
static void wait_for_stop(struct tracee *t)
{
    const struct run *run = &t->call->warden->run;
    const int whose = __WALL | __WNOTHREAD;
    siginfo_t info = {0};
    t->stop = GONE;
    while (waitid(P_ALL, 0, &info, whose | WEXITED | WNOWAIT) < 0)
        if (errno != EINTR)
            return;
    t->thread = info.si_pid;
    if (info.si_code == CLD_TRAPPED) {
        t->stop = info.si_status;
        waitid(P_PID, (id_t)t->thread, &info, whose | WSTOPPED | WNOHANG);
    } else if (t->thread != run->command || run->reports < 0) {
        waitid(P_PID, (id_t)t->thread, &info, whose | WEXITED | WNOHANG);
    }
}

static bool run_to_call_stop(struct tracee *t)
{
    trace(t, PTRACE_SYSCALL, 0, 0);
    wait_for_stop(t);
    return t->stop == CALL_STOP;
}

/* That fails only for a thread that has been killed. */
static void detach(struct tracee *t)
{
    while (t->stop != GONE) {
        int signal = t->stop < NSIG ? t->stop : 0;
        if (trace(t, PTRACE_DETACH, 0, (uintptr_t)signal))
            return;
        wait_for_stop(t);
    }
}

static bool set_argument(const struct tracee *t, int position, uint64_t value)
{
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof registers};
    if (!trace(t, PTRACE_GETREGSET, NT_PRSTATUS, (uintptr_t)&all))
        return false;
    *argument_in(&registers, position) = value;
    return trace(t, PTRACE_SETREGSET, NT_PRSTATUS, (uintptr_t)&all);
}

static size_t list_bytes(const struct tracee *t)
{
    return (t->arguments.words.n + t->later_words.n) * sizeof(uint64_t);
}

static size_t bytes_needed(const struct tracee *t)
{
    size_t bytes = list_bytes(t) + strlen(t->arguments.path) + 1;
    EACH (word, t->arguments.words)
        bytes += strlen(*word) + 1;
    return (bytes + 15) & ~(size_t)15;
}

/* Writes the list of words, the path and the words. Unlike process_vm_writev, ptrace lets the
 * stack grow. */
static bool write_arguments(const struct tracee *t, uint64_t address)
{
    size_t bytes = bytes_needed(t);
    uint64_t *block = alloc(&t->call->cx, bytes, 1), *list = block;
    char *text = stpcpy((char *)block + list_bytes(t), t->arguments.path) + 1;
    EACH (word, t->arguments.words) {
        *list++ = address + (uint64_t)(text - (char *)block);
        text = stpcpy(text, *word) + 1;
    }
    EACH (word, t->later_words)
        *list++ = *word;
    for (size_t i = 0; i < bytes / sizeof *block; i++)
        if (!trace(t, PTRACE_POKEDATA, address + i * sizeof *block, block[i]))
            return false;
    return true;
}

static bool is_on_main_stack(struct call *call, uint64_t address)
{
    struct ctx *cx = &call->cx;
    const char *maps = file_read_all(cx, AT_FDCWD, format(cx, "%d/maps", call->thread), SIZE_MAX);
    const char *name = maps ? strstr(maps, "  [stack]\n") : NULL;
    const char *line = name ? memrchr(maps, '\n', (size_t)(name - maps)) : NULL;
    if (!line)
        return false;
    char *dash;
    return strtoull(line, &dash, 16) <= address && address < strtoull(dash + 1, NULL, 16);
}

static bool has_room(const struct tracee *t, uint64_t stack_pointer)
{
    size_t bytes = bytes_needed(t);
    if (bytes <= ROOM_ON_ANY_STACK)
        return true;
    return bytes <= ROOM_ON_MAIN_STACK && is_on_main_stack(t->call, stack_pointer);
}

/* Returns CONTINUE or -errno. */
static long replace_arguments(struct tracee *t, uint64_t stack_pointer)
{
    uint64_t address = (stack_pointer - RED_ZONE - bytes_needed(t)) & ~(uint64_t)15;
    if (!has_room(t, stack_pointer) || !write_arguments(t, address))
        return t->arguments.words.n ? -E2BIG : -ENAMETOOLONG;
    if (t->arguments.words.n && !set_argument(t, 1, address))
        return -EPERM;
    t->path_address = address + list_bytes(t);
    return set_argument(t, t->arguments.position, t->path_address) ? CONTINUE : -EPERM;
}

static bool enters_same_call(const struct tracee *t, struct __ptrace_syscall_info *info)
{
    const struct seccomp_data *asked = &t->call->data;
    return trace(t, PTRACE_GET_SYSCALL_INFO, sizeof *info, (uintptr_t)info) &&
           info->op == PTRACE_SYSCALL_INFO_ENTRY && info->entry.nr == (uint64_t)asked->nr &&
           !memcmp(info->entry.args, asked->args, sizeof asked->args);
}

/* A signal that comes first makes us let go. The call then returns to us after the handler. */
static void follow_call(struct tracee *t)
{
    struct __ptrace_syscall_info info = {0};
    if (t->stop != INTERRUPT_STOP || !run_to_call_stop(t) || !enters_same_call(t, &info))
        return;
    t->answer = replace_arguments(t, info.stack_pointer);
    pthread_mutex_lock(&list_lock);
    LIST_INSERT_HEAD(&restarted, t, link);
    pthread_mutex_unlock(&list_lock);
    bool returned = run_to_call_stop(t); /* a new program stops in another way */
    pthread_mutex_lock(&list_lock);
    LIST_REMOVE(t, link);
    pthread_mutex_unlock(&list_lock);
    for (int position = FIRST_PRESERVED_ARGUMENT; returned && position < 2; position++)
        set_argument(t, position, t->call->data.args[position]);
}

static long trace_call(struct tracee *t)
{
    struct call *call = t->call;
    if (!still_waiting(call) ||
        !trace(t, PTRACE_SEIZE, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC))
        return -EPERM;
    bool is_caller = still_waiting(call);
    trace(t, PTRACE_INTERRUPT, 0, 0);
    send_answer(call->warden, call->id, -ERESTARTNOINTR);
    wait_for_stop(t);
    if (is_caller)
        follow_call(t);
    detach(t);
    return ANSWERED_LATER;
}

static long read_later_words(struct tracee *t)
{
    struct call *call = t->call;
    uint64_t address = call->data.args[1], word = 0;
    long error = address ? read_bytes(call, address, &word, sizeof word) : 0;
    while (!error && word) {
        if (list_bytes(t) > ROOM_ON_MAIN_STACK)
            return -E2BIG;
        error = read_bytes(call, address += sizeof word, &word, sizeof word);
        if (word)
            PUSH(&call->cx, t->later_words, word);
    }
    PUSH(&call->cx, t->later_words, 0);
    return error;
}

long restart_call(struct call *call, struct new_arguments arguments)
{
    struct tracee t = {call, arguments, .thread = call->thread};
    long result = arguments.words.n ? read_later_words(&t) : 0;
    if (result)
        return result;
    if (!expect_delay(call)) /* another thread must receive the new call */
        return -ENOMEM;
    pthread_rwlock_rdlock(&tracing);
    result = trace_call(&t);
    pthread_rwlock_unlock(&tracing);
    if (call->warden->children >= 0)
        tgkill(getpid(), getpid(), SIGCHLD);
    return result;
}
