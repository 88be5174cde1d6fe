#include "launch/linux/relay.h"

#include "base/fd.h"
#include "base/text.h"
#include "linux/kernel.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { MONITOR_STACK_BYTES = 16 * 1024 };

/* The command shares our process group, so a signal to the group has reached it already and must
 * not be forwarded. Nothing in a signal says how it was sent. So a monitor process, whose pid
 * nobody is told, stays in the group with all signals blocked: what is pending there was sent to
 * the group. The kernel signals a group's newest member first, so the monitor has a signal before
 * we do. */
struct forwarder {
    const struct relay_hooks *hooks;
    pid_t command;
    int command_fd, signals;
    pid_t monitor;
    uint64_t sent_to_group; /* and not yet matched with one of ours */
};

bool relay_start(struct ctx *cx, struct relay *relay, struct run *run)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(cx, "cannot start the relay");
    /* Were SIGCHLD ignored, wait statuses would be lost. */
    if (sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->on_child) < 0)
        return fail_errno(cx, "cannot start the relay");
    relay->warden = fork();
    if (relay->warden < 0)
        return fail_errno(cx, "cannot start the relay");
    if (relay->warden == 0) {
        close(ends[0]);
        run->reports = ends[1];
    } else {
        close(ends[1]);
        relay->reports = ends[0];
    }
    return true;
}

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

static void forward_signals(struct forwarder *f)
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
static void stop_likewise(const struct forwarder *f, int reports, int signal)
{
    CTX(cx);
    fcntl(reports, F_SETOWN, getpid());
    fcntl(reports, F_SETSIG, SIGCONT);
    fcntl(reports, F_SETFL, O_ASYNC);
    if (*status_line(&cx, f->command, "\nState:\t") == 'T') {
        if (f->hooks->before_stop)
            f->hooks->before_stop(f->hooks->self);
        reraise(signal);
        if (f->hooks->after_stop)
            f->hooks->after_stop(f->hooks->self);
        /* Where no shell could continue us, the kernel ignores the stop, as it would have for the
         * bare command. */
        sigset_t pending;
        if (sigpending(&pending) == 0 && !sigismember(&pending, SIGCONT))
            forward(f, SIGCONT);
    }
    fcntl(reports, F_SETFL, 0);
}

static int longest_wait(const struct relay_hooks *hooks)
{
    return hooks->before_wait ? hooks->before_wait(hooks->self) : -1;
}

/* Until the warden is gone. Returns whether it reported the command's end. */
static bool relay_signals(struct forwarder *f, int reports, int *status)
{
    bool ended = false;
    struct pollfd watched[] = {{f->signals, POLLIN, 0}, {reports, POLLIN, 0}};
    while (poll(watched, COUNT(watched), longest_wait(f->hooks)) >= 0 || errno == EINTR) {
        struct run_report report;
        if (watched[0].revents)
            forward_signals(f);
        if (!watched[1].revents)
            continue;
        if (!fd_receive(reports, &report, sizeof report, NULL))
            break;
        if (WIFSTOPPED(report.status))
            stop_likewise(f, reports, WSTOPSIG(report.status));
        else if (!WIFCONTINUED(report.status) && !ended) {
            ended = true;
            *status = report.status;
            end_monitor(f->monitor); /* while the warden cleans up */
            f->monitor = -1;
        }
    }
    return ended;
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

static bool follow_command(struct ctx *cx, struct forwarder *f, int reports, int *status)
{
    if (!start_forwarding(f))
        return fail_errno(cx, "cannot relay signals");
    if (!relay_signals(f, reports, status))
        return fail(cx, "system", "the warden was killed, so the command was too");
    return true;
}

bool relay_wait(struct ctx *cx, const struct relay *relay, const struct relay_hooks *hooks,
                struct ending *ending)
{
    struct run_report first;
    struct forwarder f = {hooks, .command_fd = -1};
    if (!fd_receive(relay->reports, &first, sizeof first, &f.command_fd))
        return wait4(relay->warden, &ending->status, 0, &ending->usage) > 0 ||
               fail_errno(cx, "cannot wait for the launch");

    f.command = first.pid;
    bool ended = follow_command(cx, &f, relay->reports, &ending->status);
    if (!ended)
        signal_pidfd(f.command_fd, SIGKILL);
    end_monitor(f.monitor);
    wait4(relay->warden, NULL, 0, &ending->usage);
    return ended;
}

int relay_end_like(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    prctl(PR_SET_DUMPABLE, 0);
    reraise(WTERMSIG(status));
    return 128 + WTERMSIG(status); /* as PID 1, which such a signal does not end */
}
