#include "launch/linux/forwarder.h"

#include "base/fd.h"
#include "base/text.h"
#include "linux/kernel.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum { MONITOR_STACK_BYTES = 16 * 1024 };

static int in_monitor(void *parent)
{
    prctl(PR_SET_NAME, "cage-monitor");
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == (intptr_t)parent)
        pause();
    return 0;
}

/* It borrows our memory and descriptors, which saves copying them. A monitor starts before the
 * last one has ended, so two stacks take turns. It shares errno too, so none of its calls may fail:
 * with all signals blocked, pause never returns. */
static pid_t start_monitor(void)
{
    static _Alignas(16) char stacks[2][MONITOR_STACK_BYTES];
    static bool turn;
    turn = !turn;
    return clone(in_monitor, stacks[turn] + MONITOR_STACK_BYTES, CLONE_VM | CLONE_FILES,
                 (void *)(intptr_t)getpid());
}

static void end_monitor(pid_t monitor)
{
    if (monitor > 0 && kill(monitor, SIGKILL) == 0) /* our own child, not yet waited for */
        waitpid(monitor, NULL, __WALL);
}

static const char *status_line(struct ctx *cx, pid_t pid, const char *label)
{
    const char *status = file_read_all(cx, AT_FDCWD, format(cx, "/proc/%d/status", pid), 1 << 20);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? line + strlen(label) : "";
}

static uint64_t pending_at(pid_t monitor)
{
    CTX(cx);
    return strtoull(status_line(&cx, monitor, "\nShdPnd:"), NULL, 16);
}

/* A blocked signal stays pending, so a monitor that has one is replaced by a new one. */
static void collect_group_signals(struct forwarder *f)
{
    if (!pending_at(f->monitor))
        return;
    pid_t old = f->monitor;
    f->monitor = start_monitor();
    f->sent_to_group |= pending_at(old);
    end_monitor(old);
}

/* Whether our own doing caused it, as with SIGPIPE or SIGCHLD. A SIGWINCH that we send ourselves is
 * meant for the take_signal hook. */
static bool is_our_own(const struct signalfd_siginfo *info)
{
    if ((pid_t)info->ssi_pid == getpid() && info->ssi_signo != SIGWINCH)
        return true;
    return info->ssi_code > 0 && info->ssi_code != SI_KERNEL;
}

static void forward(const struct forwarder *f, int signal)
{
    const struct relay_hooks *hooks = f->hooks;
    if (hooks->take_signal && hooks->take_signal(hooks->self, signal))
        return;
    signal_pidfd(f->command_fd, signal);
}

void forward_signals(struct forwarder *f)
{
    struct signalfd_siginfo batch[64];
    ssize_t bytes = read(f->signals, batch, sizeof batch);
    collect_group_signals(f);
    uint64_t delivered = getpgid(f->command) == getpgrp() ? f->sent_to_group : 0;
    for (ssize_t i = 0; i < bytes / (ssize_t)sizeof *batch; i++) {
        uint64_t bit = 1ULL << (batch[i].ssi_signo - 1);
        f->sent_to_group &= ~bit;
        if (!(delivered & bit) && !is_our_own(&batch[i]))
            forward(f, (int)batch[i].ssi_signo);
    }
}

/* Lets a signal that we block take its default action on us. */
static void reraise(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)raise(signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

/* If someone continues or kills the command alone, the warden's report of it wakes us. */
void stop_likewise(const struct forwarder *f, int warden, int signal)
{
    CTX(cx);
    fcntl(warden, F_SETOWN, getpid());
    fcntl(warden, F_SETSIG, SIGCONT);
    fcntl(warden, F_SETFL, O_ASYNC);
    if (*status_line(&cx, f->command, "\nState:\t") == 'T') {
        if (f->hooks->before_stop)
            f->hooks->before_stop(f->hooks->self);
        reraise(signal);
        if (f->hooks->after_stop)
            f->hooks->after_stop(f->hooks->self);
        /* Where no shell could continue us, the kernel ignores the stop, as it would have for the
         * bare command. SIGSTOP is ignored only because we are PID 1, which the command is not. */
        sigset_t pending;
        if (signal != SIGSTOP && sigpending(&pending) == 0 && !sigismember(&pending, SIGCONT))
            forward(f, SIGCONT);
    }
    fcntl(warden, F_SETFL, 0);
}

static bool start_forwarding(struct forwarder *f)
{
    sigset_t all;
    sigfillset(&all);
    f->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (f->signals < 0)
        return false;
    f->monitor = start_monitor();
    if (f->monitor < 0)
        return false;
    return !f->hooks->on_start || f->hooks->on_start(f->hooks->self);
}

bool forwarder_start(struct ctx *cx, struct forwarder *f)
{
    return start_forwarding(f) || fail_errno(cx, "cannot relay signals");
}

void forwarder_finish(struct forwarder *f)
{
    end_monitor(f->monitor);
    f->monitor = -1;
}

int relay_end_like(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    prctl(PR_SET_DUMPABLE, 0);
    reraise(WTERMSIG(status));
    return 128 + WTERMSIG(status); /* as PID 1, which such a signal does not end */
}
