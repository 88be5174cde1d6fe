#include "linux/namespaces.h"

#include "base/fd.h"
#include "linux/helpers.h"
#include "linux/kernel.h"
#include "linux/loopback.h"

#include <linux/futex.h>
#include <linux/ipv6.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { STACK_BYTES = 32 * 1024 };

/* The helper borrows our memory, which saves copying it. That includes errno, so while we plan it
 * makes only bare calls. Its descriptors are its own, and end with it. */
static struct {
    int ends[2];
    _Atomic pid_t setting_up; /* a futex, which the kernel also clears when the helper ends */
    char uid_map[32], gid_map[32];
    _Alignas(16) char stack[STACK_BYTES];
} shared;

static bool write_file(const char *path, const char *text)
{
    long fd = BARE_CALL(SYS_openat, AT_FDCWD, (long)path, O_WRONLY);
    long length = (long)strlen(text);
    return fd >= 0 && BARE_CALL(SYS_write, fd, (long)text, length) == length;
}

static bool map_self(void)
{
    return write_file("/proc/self/setgroups", "deny") &&
           write_file("/proc/self/uid_map", shared.uid_map) &&
           write_file("/proc/self/gid_map", shared.gid_map);
}

/* pivot_root("/", "/") always fails, but with EBUSY or EINVAL only after every permission check. */
static bool can_mount(void)
{
    const long root = (long)"/";
    if (BARE_CALL(SYS_mount, 0, root, 0, MS_REC | MS_PRIVATE) < 0)
        return false;
    if (BARE_CALL(SYS_fsopen, (long)"tmpfs") < 0 || BARE_CALL(SYS_chroot, root) < 0)
        return false;
    long result = BARE_CALL(SYS_pivot_root, root, root);
    return result == -EBUSY || result == -EINVAL;
}

static bool configure_network(int family, long request, const void *argument)
{
    long fd = BARE_CALL(SYS_socket, family, SOCK_DGRAM);
    return fd >= 0 && BARE_CALL(SYS_ioctl, fd, request, (long)argument) == 0;
}

static bool raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    return configure_network(AF_INET, SIOCSIFFLAGS, &request);
}

/* A failure only leaves some lookups without an answer. */
static void add_second_loopback(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {second_loopback.s6_addr32[3]}};
    struct ifreq request = {.ifr_name = SECOND_LABEL};
    memcpy(&request.ifr_addr, &address, sizeof address);
    configure_network(AF_INET, SIOCSIFADDR, &request);
    configure_network(AF_INET6, SIOCSIFADDR,
                      &(struct in6_ifreq){second_loopback, 128, LOOPBACK_DEVICE});
}

struct network_wish {
    bool is_own, has_allowlist;
};

static bool set_up(int channel)
{
    if (!map_self() || BARE_CALL(SYS_unshare, CLONE_NEWNS | CLONE_NEWIPC) < 0 || !can_mount())
        return false;
    struct network_wish network = {0};
    if (BARE_CALL(SYS_read, channel, (long)&network, sizeof network) != sizeof network)
        return false;
    if (!network.is_own)
        return true;
    if (BARE_CALL(SYS_unshare, CLONE_NEWNET) < 0 || !raise_loopback())
        return false;
    if (network.has_allowlist)
        add_second_loopback();
    return true;
}

/* A request is a socket's family, or this. */
enum { SWITCH_ROOT = -1 };

/* Returns 0 or an errno. `loading` is -1, or gives a byte or ends once the host's root may go. */
static int switch_root(int root, int loading)
{
    const long here = (long)".";
    char word;
    long result = loading < 0 ? 0 : BARE_CALL(SYS_read, loading, (long)&word, 1);
    /* The warden takes that channel's end for the command's start, and we may be slow to exit. */
    BARE_CALL(SYS_close, loading);
    if (result >= 0 || result == -ECONNRESET)
        result = BARE_CALL(SYS_fchdir, root);
    if (result == 0)
        result = BARE_CALL(SYS_pivot_root, here, here);
    if (result == 0) /* the host's root now lies on top of the new one */
        result = BARE_CALL(SYS_umount2, (long)"/", MNT_DETACH);
    return (int)-result;
}

static bool receive_request(int channel, int *request, int *fd)
{
    return BARE_CALL(SYS_recvfrom, channel, (long)request, sizeof *request, MSG_PEEK) > 0 &&
           fd_receive(channel, request, sizeof *request, fd);
}

/* From here on, errno changes only if the channel fails, and with it the launch. */
static void serve(int channel)
{
    for (int request, root, loading; receive_request(channel, &request, &root);) {
        if (request == SWITCH_ROOT) {
            if (receive_request(channel, &request, &loading))
                fd_send(channel, &(int){switch_root(root, loading)}, sizeof(int), -1);
            return;
        }
        int fd = (int)BARE_CALL(SYS_socket, request, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (!fd_send(channel, &(int){fd < 0 ? -fd : 0}, sizeof(int), fd))
            return;
        BARE_CALL(SYS_close, fd);
    }
}

static int in_helper(void *unused)
{
    (void)unused;
    int channel = shared.ends[1];
    BARE_CALL(SYS_close, shared.ends[0]);
    if (!set_up(channel) || BARE_CALL(SYS_sendto, channel, (long)"", 1, MSG_NOSIGNAL) != 1)
        return 0;
    shared.setting_up = false;
    BARE_CALL(SYS_futex, (long)&shared.setting_up, FUTEX_WAKE, 1);
    serve(channel);
    return 0;
}

void ns_helper_go_first(void)
{
    BARE_CALL(SYS_futex, (long)&shared.setting_up, FUTEX_WAIT, true);
}

int ns_helper_socket(const struct ns_helper *helper, int family)
{
    int fd = -1, error;
    if (fd_send(helper->channel, &family, sizeof family, -1) &&
        fd_receive(helper->channel, &error, sizeof error, &fd))
        errno = error ? error : EMFILE; /* a descriptor that does not fit is dropped */
    return fd;
}

struct ns_helper ns_helper_start(void)
{
    (void)snprintf(shared.uid_map, sizeof shared.uid_map, "%u %u 1", geteuid(), geteuid());
    (void)snprintf(shared.gid_map, sizeof shared.gid_map, "%u %u 1", getegid(), getegid());
    struct ns_helper helper = {-1, -1, -1, CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, shared.ends) < 0)
        return helper;
    shared.setting_up = true;
    /* Once we hold our signals, Ctrl-Z would stop the helper alone, and we would wait for ever. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    /* Its end sends no SIGCHLD, which would stay pending for the command. */
    helper.pid = clone(in_helper, shared.stack + STACK_BYTES,
                       CLONE_VM | CLONE_NEWUSER | CLONE_PIDFD | CLONE_CHILD_CLEARTID, NULL,
                       &helper.pidfd, NULL, &shared.setting_up);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(shared.ends[1]);
    helper.channel = shared.ends[0];
    if (helper.pid < 0) {
        helper.pidfd = -1;
        shared.setting_up = false;
    } else {
        move_to_other_processors(helper.pid);
    }
    return helper;
}

void ns_helper_choose_network(struct ns_helper *helper, bool is_own, bool has_allowlist)
{
    struct network_wish network = {is_own, has_allowlist};
    if (is_own)
        helper->kinds |= CLONE_NEWNET;
    if (helper->pid > 0 && !fd_send(helper->channel, &network, sizeof network, -1))
        ns_helper_dismiss(helper);
}

bool ns_helper_has_failed(const struct ns_helper *helper)
{
    struct pollfd channel = {.fd = helper->channel};
    return helper->pid <= 0 || poll(&channel, 1, 0) > 0;
}

bool ns_helper_succeeded(struct ns_helper *helper)
{
    char word;
    share_processors(helper->pid);
    return helper->pid > 0 && fd_receive(helper->channel, &word, 1, NULL);
}

bool ns_helper_join(struct ctx *cx, struct ns_helper *helper)
{
    if (setns(helper->pidfd, helper->kinds) < 0)
        return fail_errno(cx, "cannot enter the run's namespaces (--tier t2 does without them)");
    return true;
}

bool ns_helper_enter_root(struct ctx *cx, const struct ns_helper *helper, int loading)
{
    const int request = SWITCH_ROOT;
    OWNED int root = open(".", O_PATH | O_CLOEXEC);
    if (root < 0 || chroot(".") < 0 || !fd_send(helper->channel, &request, sizeof request, root) ||
        !fd_send(helper->channel, &request, sizeof request, loading))
        return fail_errno(cx, "cannot enter the run's root (--tier t2 does without one)");
    return true;
}

bool ns_helper_finish(struct ctx *cx, const struct ns_helper *helper)
{
    int error = 0;
    if (!fd_receive(helper->channel, &error, sizeof error, NULL))
        error = errno;
    errno = error;
    return !error || fail_errno(cx, "cannot leave the host's root");
}

void ns_helper_dismiss(struct ns_helper *helper)
{
    if (helper->pid > 0) {
        shutdown(helper->channel, SHUT_RDWR);
        TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, __WALL));
    }
    helper->pid = -1;
    fd_close(&helper->channel);
    fd_close(&helper->pidfd);
}

bool namespaces_work(bool network)
{
    struct ns_helper helper = ns_helper_start();
    ns_helper_choose_network(&helper, network, false);
    bool succeeded = ns_helper_succeeded(&helper);
    ns_helper_dismiss(&helper);
    return succeeded;
}
