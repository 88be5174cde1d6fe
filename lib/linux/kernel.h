/* Kernel interfaces that the C library does not wrap, or that older headers lack. */
#pragma once

#include "base/clock.h"
#include "base/ctx.h"
#include "linux/numbers.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

/* WAIT_KILLABLE_RECV (5.19): once the warden has a call, only a fatal signal interrupts it. So a
 * call that the warden performs is never restarted and performed twice. */
#define LISTENER_FLAGS (SECCOMP_FILTER_FLAG_NEW_LISTENER | 1UL << 5)

/* SECCOMP_IOCTL_NOTIF_SET_FLAGS and its one flag (6.6): caller and warden hand the processor to
 * each other, which makes a trapped call several times cheaper. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
enum { SYNCHRONOUS_WAKE_UP = 1 };

/* The first version of sched_setattr's struct. */
struct scheduling {
    __u32 size, policy;
    __u64 flags;
    __s32 nice;
    __u32 priority;
    __u64 runtime_ns, deadline_ns, period_ns;
};

static inline int open_resolving(int dir, const char *path, int flags, unsigned mode,
                                 unsigned resolve)
{
    struct open_how how = {(unsigned)(flags | O_CLOEXEC), mode, resolve};
    return (int)syscall(SYS_openat2, dir, path, &how, sizeof how);
}

/* Fails with ELOOP on meeting any link; with O_PATH | O_NOFOLLOW, a final link is opened itself. */
static inline int open_direct(int dir, const char *path, int flags, unsigned mode)
{
    return open_resolving(dir, path, flags, mode, RESOLVE_NO_SYMLINKS);
}

static inline int open_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static inline int signal_pidfd(int pidfd, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

/* A fork whose end sends no SIGCHLD, which would stay pending for the command. Wait for it with
 * __WALL. */
static inline pid_t fork_quietly(unsigned long flags, int *pidfd)
{
    return (pid_t)syscall(SYS_clone, flags, NULL, pidfd, NULL, NULL);
}

/* A system call that returns -errno and leaves errno alone, which the C library does not offer. It
 * is for a child that shares our memory. Of its six arguments, any left out are 0. */
#define BARE_CALL(...) BARE_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define BARE_CALL_PADDED(number, a, b, c, d, e, f, ...) bare_call(number, a, b, c, d, e, f)
static inline long bare_call(long number, long a, long b, long c, long d, long e, long f)
{
#ifdef __x86_64__
    register long a3 __asm__("r10") = d, a4 __asm__("r8") = e, a5 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(a3), "r"(a4), "r"(a5)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long call __asm__("x8") = number, a0 __asm__("x0") = a, a1 __asm__("x1") = b,
                       a2 __asm__("x2") = c, a3 __asm__("x3") = d, a4 __asm__("x4") = e,
                       a5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(a0)
                     : "r"(call), "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5)
                     : "memory");
    return a0;
#endif
}

static inline void fill_randomly(void *bytes, size_t length)
{
    if (TEMP_FAILURE_RETRY(getrandom(bytes, length, 0)) != (ssize_t)length)
        err(EXIT_REFUSED, "cannot get random numbers");
}
