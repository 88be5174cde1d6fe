/* starter STEPS FILTER COMMAND [ARG...]
 * The least that a launch can cost on this machine. It reads no policy, plans nothing and judges
 * nothing. It has the kernel do only what a launch that was planned before cannot do without:
 *
 *   scratch PATH             Only as the first step, on T2. Makes a folder for the run's time.
 *   look PATH, list FOLDER   What the plan rests on, each once.
 *   enclose                  Enters the namespaces, which a child has made meanwhile.
 *   folder PATH, file PATH, link TARGET PATH, bind SOURCE PATH, mount TYPE PATH
 *                            Build the root.
 *   enter                    Makes that the root, and detaches the host's.
 *   grant PATH               Adds a Landlock rule.
 *
 * In the file STEPS, each word ends with a NUL. FILTER holds a seccomp program. Its listener goes
 * to an orphan that is forked, not executed, and that lets every call continue. */
#include "linux/kernel.h"

#include <err.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { STACK_BYTES = 32 * 1024 };
enum { NAMESPACES = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWNET };
enum { READING = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE };

struct child {
    int ends[2]; /* ours, and the child's */
    int pidfd;
    _Alignas(16) char stack[STACK_BYTES];
};
static struct child maker, supervisor;
static const char *scratch;
static cpu_set_t all_processors;

static long must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static char *map_file(const char *path, size_t *size)
{
    int fd = (int)must(open(path, O_RDONLY | O_CLOEXEC), path);
    *size = (size_t)lseek(fd, 0, SEEK_END);
    return mmap(NULL, *size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
}

/* It borrows our memory, and works on another processor. */
static void start(struct child *child, int (*run)(void *))
{
    must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, child->ends), "socketpair");
    int pid = clone(run, child->stack + STACK_BYTES, CLONE_VM | CLONE_PIDFD, NULL, &child->pidfd);
    cpu_set_t others = all_processors;
    CPU_CLR((size_t)sched_getcpu(), &others);
    sched_setaffinity((pid_t)must(pid, "clone"), sizeof others, &others);
    close(child->ends[1]);
}

static void send_word(int channel)
{
    must(write(channel, "", 1), "write");
}

static void await_word(int channel)
{
    char word;
    if (read(channel, &word, 1) != 1)
        errx(1, "a child failed");
}

static void write_file(const char *path, const char *text)
{
    must(write((int)must(open(path, O_WRONLY), path), text, strlen(text)), path);
}

static int make_namespaces(void *unused)
{
    (void)unused;
    char uid_map[32], gid_map[32];
    (void)snprintf(uid_map, sizeof uid_map, "%u %u 1", geteuid(), geteuid());
    (void)snprintf(gid_map, sizeof gid_map, "%u %u 1", getegid(), getegid());
    must(unshare(NAMESPACES), "unshare");
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", uid_map);
    write_file("/proc/self/gid_map", gid_map);
    must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "mount");
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    must(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback), "lo");
    send_word(maker.ends[1]);

    await_word(maker.ends[1]);
    must(chdir("/.."), "chdir"); /* which leads to the mount on top of the root */
    must(syscall(SYS_pivot_root, ".", "."), "pivot_root");
    must(umount2("/", MNT_DETACH), "umount");
    send_word(maker.ends[1]);
    return 0;
}

static void pass_descriptor(ssize_t (*transfer)(int, struct msghdr *), int channel, int *fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *fd)] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){CMSG_LEN(sizeof *fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), fd, sizeof *fd);
    must(transfer(channel, &message), "cannot pass the listener");
    memcpy(fd, CMSG_DATA(header), sizeof *fd);
}

static ssize_t send_message(int channel, struct msghdr *message)
{
    return sendmsg(channel, message, 0);
}

static ssize_t receive_message(int channel, struct msghdr *message)
{
    return recvmsg(channel, message, 0);
}

static int supervise(void *unused)
{
    (void)unused;
    if (fork_quietly(SIGCHLD, NULL) != 0)
        return 0;
    close(supervisor.ends[0]);
    sched_setaffinity(0, sizeof all_processors, &all_processors);
    struct pollfd listener = {-1, POLLIN, 0};
    pass_descriptor(receive_message, supervisor.ends[1], &listener.fd);
    ioctl(listener.fd, SET_LISTENER_FLAGS, SYNCHRONOUS_WAKE_UP);
    while (poll(&listener, 1, -1) > 0 && listener.revents == POLLIN) {
        struct seccomp_notif call = {0};
        ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &call);
        ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
    return scratch ? rmdir(scratch) : 0;
}

static const char *take(const char **words)
{
    const char *word = *words;
    *words += strlen(word) + 1;
    return word;
}

static void list(const char *path)
{
    char entries[8192];
    int fd = open(path, O_RDONLY | O_DIRECTORY);
    while (syscall(SYS_getdents64, fd, entries, sizeof entries) > 0)
        continue;
    close(fd);
}

static void enclose(void)
{
    await_word(maker.ends[0]);
    must(setns(maker.pidfd, NAMESPACES), "setns");
    start(&supervisor, supervise);
    must(mount("tmpfs", "/", "tmpfs", 0, NULL), "mount");
    must(chdir("/.."), "chdir");
}

static void enter(void)
{
    struct mount_attr flags = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};
    must(mount_setattr(AT_FDCWD, ".", AT_RECURSIVE, &flags, sizeof flags), "mount_setattr");
    must(chroot("."), "chroot");
    send_word(maker.ends[0]);
}

static void grant(int ruleset, const char *path)
{
    struct landlock_path_beneath_attr rule = {READING, open(path, O_PATH)};
    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

static void take_step(const char **words, int ruleset)
{
    const char *step = take(words);
    if (!strcmp(step, "enclose")) {
        enclose();
        return;
    }
    if (!strcmp(step, "enter")) {
        enter();
        return;
    }
    const char *path = take(words);
    if (!strcmp(step, "look"))
        lstat(path, &(struct stat){0});
    else if (!strcmp(step, "list"))
        list(path);
    else if (!strcmp(step, "grant"))
        grant(ruleset, path);
    else if (!strcmp(step, "folder"))
        must(mkdir(path, 0755), path);
    else if (!strcmp(step, "file"))
        must(mknod(path, S_IFREG, 0), path);
    else if (!strcmp(step, "link"))
        must(symlink(path, take(words)), path);
    else if (!strcmp(step, "bind"))
        must(mount(path, take(words), NULL, MS_BIND | MS_REC, NULL), path);
    else if (!strcmp(step, "mount"))
        must(mount(path, take(words), path, 0, NULL), path);
    else
        errx(2, "no step %s", step);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: starter STEPS FILTER COMMAND [ARG...]");
    size_t size, filter_size;
    const char *words = map_file(argv[1], &size), *end = words + size;
    void *filter = map_file(argv[2], &filter_size);
    sched_getaffinity(0, sizeof all_processors, &all_processors);
    bool is_t1 = strcmp(words, "scratch") != 0;
    char unique[PATH_MAX];
    if (is_t1) {
        start(&maker, make_namespaces);
    } else {
        take(&words);
        (void)snprintf(unique, sizeof unique, "%s-%d", take(&words), getpid());
        must(mkdir(scratch = unique, 0700), unique);
        start(&supervisor, supervise);
    }
    const uint64_t handled = (LANDLOCK_ACCESS_FS_MAKE_SYM * 2 - 1) & ~LANDLOCK_ACCESS_FS_READ_DIR;
    int ruleset = (int)must(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0),
                            "landlock_create_ruleset");
    while (words < end)
        take_step(&words, ruleset);

    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    must(syscall(SYS_landlock_restrict_self, ruleset, 0), "landlock_restrict_self");
    struct sock_fprog program = {(unsigned short)(filter_size / sizeof *program.filter), filter};
    int listener = (int)must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                     SECCOMP_FILTER_FLAG_SPEC_ALLOW | LISTENER_FLAGS, &program),
                             "seccomp");
    pass_descriptor(send_message, supervisor.ends[0], &listener);
    if (is_t1)
        await_word(maker.ends[0]);
    execv(argv[3], argv + 3);
    err(1, "cannot run %s", argv[3]);
}
