#include "base/fd.h"
#include "base/text.h"
#include "linux/kernel.h"
#include "linux/linux.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>

static bool write_file(const char *path, const char *text)
{
    OWNED int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

static bool map_self(uid_t uid, gid_t gid)
{
    CTX(cx);
    return write_file("/proc/self/setgroups", "deny") &&
           write_file("/proc/self/uid_map", format(&cx, "%u %u 1", uid, uid)) &&
           write_file("/proc/self/gid_map", format(&cx, "%u %u 1", gid, gid));
}

/* A pivot_root onto itself is found senseless only once it has passed every permission check. */
static bool can_mount(void)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return false;
    OWNED int tmpfs = fsopen("tmpfs", FSOPEN_CLOEXEC);
    return tmpfs >= 0 && syscall(SYS_pivot_root, "/", "/") < 0 &&
           (errno == EBUSY || errno == EINVAL);
}

static bool raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    OWNED int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0;
}

/* A request is a socket's family, or this. */
enum { DETACH_HOST = -1 };

static void serve(int channel)
{
    for (int request; fd_receive(channel, &request, sizeof request, NULL);) {
        if (request == DETACH_HOST) {
            fd_send(channel, &(int){umount2("/", MNT_DETACH) ? errno : 0}, sizeof(int), -1);
            return;
        }
        OWNED int fd = socket(request, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (!fd_send(channel, &(int){errno}, sizeof(int), fd))
            return;
    }
}

int scout_socket(const struct scout *scout, int family)
{
    int fd = -1, error;
    if (fd_send(scout->channel, &family, sizeof family, -1) &&
        fd_receive(scout->channel, &error, sizeof error, &fd))
        errno = error;
    return fd;
}

struct scout scout_start(bool network)
{
    int kinds = CLONE_NEWNS | CLONE_NEWIPC | (network ? CLONE_NEWNET : 0), ends[2];
    struct scout scout = {-1, -1, -1, kinds | CLONE_NEWUSER};
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return scout;
    scout.pid = fork_quietly(CLONE_NEWUSER | CLONE_PIDFD, &scout.pidfd);
    if (scout.pid == 0) {
        close(ends[0]);
        if (map_self(uid, gid) && unshare(kinds) == 0 && can_mount() &&
            (!network || raise_loopback()) && fd_send(ends[1], "", 1, -1))
            serve(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    scout.channel = ends[0];
    if (scout.pid < 0)
        scout.pidfd = -1;
    return scout;
}

bool scout_succeeded(struct scout *scout)
{
    char word;
    return scout->pid > 0 && fd_receive(scout->channel, &word, 1, NULL);
}

bool scout_join(struct ctx *cx, struct scout *scout)
{
    if (setns(scout->pidfd, scout->kinds) < 0)
        return fail_errno(cx, "cannot enter the run's namespaces (--tier t2 does without them)");
    return true;
}

bool scout_detach_host(struct ctx *cx, const struct scout *scout)
{
    return fd_send(scout->channel, &(int){DETACH_HOST}, sizeof(int), -1) ||
           fail_errno(cx, "cannot leave the host's root");
}

bool scout_finish(struct ctx *cx, struct scout *scout)
{
    int error = 0;
    bool heard = fd_receive(scout->channel, &error, sizeof error, NULL);
    error = heard ? error : errno;
    scout_dismiss(scout);
    errno = error;
    return !error || fail_errno(cx, "cannot leave the host's root");
}

void scout_dismiss(struct scout *scout)
{
    if (scout->pid > 0) {
        shutdown(scout->channel, SHUT_RDWR);
        TEMP_FAILURE_RETRY(waitpid(scout->pid, NULL, __WALL));
    }
    scout->pid = -1;
    fd_close(&scout->channel);
    fd_close(&scout->pidfd);
}
