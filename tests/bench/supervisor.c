/* supervisor COMMAND [ARG...]
 * The least that any write guard can cost on this machine: it traps the calls of the benchmarks
 * that change files, looks at nothing, and lets each continue. */
#include "linux/kernel.h"

#include <linux/filter.h>
#include <pthread.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int trap_changes(void)
{
    static const int calls[] = {SCMP_SYS(mkdir), SCMP_SYS(mkdirat), SCMP_SYS(rmdir),
                                SCMP_SYS(unlinkat), SCMP_SYS(utimensat)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int failed = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(openat), 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, O_CREAT, O_CREAT));
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_NOTIFY, calls[i], 0);
    int ends[2];
    if (failed || pipe2(ends, O_CLOEXEC) < 0 || seccomp_export_bpf(filter, ends[1]))
        errx(1, "cannot compile the filter");
    struct sock_filter steps[64];
    ssize_t bytes = read(ends[0], steps, sizeof steps);
    struct sock_fprog program = {(unsigned short)((size_t)bytes / sizeof *steps), steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        LISTENER_FLAGS | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
}

static void *answer(void *listener)
{
    for (int fd = *(int *)listener;;) {
        struct seccomp_notif call = {0};
        if (ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
            ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND,
                  &(struct seccomp_notif_resp){call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: supervisor COMMAND [ARG...]");
    int listener = trap_changes(), status;
    pid_t command = listener < 0 ? -1 : fork();
    if (command == 0)
        execvp(argv[1], argv + 1);
    if (command <= 0)
        err(1, "cannot start %s", argv[1]);
    ioctl(listener, SET_LISTENER_FLAGS, SYNCHRONOUS_WAKE_UP);
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, answer, &listener)) ||
        waitpid(command, &status, 0) < 0)
        err(1, "cannot supervise");
    return status != 0;
}
