/* cage-follower: a bind mount keeps its inode, so on T1 a file that is granted by name would stay
 * as it was when an editor or a network manager replaces it. This process mounts the new file in
 * its place. It has no channel to the run or the warden. */
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/filters.h"
#include "linux/followed.h"
#include "linux/helpers.h"
#include "linux/kernel.h"
#include "linux/privileges.h"
#include "linux/root.h"

#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

enum { PAUSE_MS = 5, MOUNT_BENEATH = 0x200 /* Linux 6.5 */ };

struct mount_namespace {
    int fd, root;
};

static bool hold_own_namespace(int proc, struct mount_namespace *held)
{
    held->fd = openat(proc, "ns/mnt", O_RDONLY | O_CLOEXEC);
    held->root = open("/", O_PATH | O_CLOEXEC);
    return held->fd >= 0 && held->root >= 0;
}

/* A mount can be copied only within its namespace, so we make our own copy of the host's. We were
 * executed in the host's user namespace, so once we are not dumpable, the warden's capabilities do
 * not let it reach us. */
static bool enter_namespaces(int process, struct mount_namespace *host, struct mount_namespace *run)
{
    OWNED int proc = open("/proc/self", O_PATH | O_CLOEXEC);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || setns(process, CLONE_NEWUSER) < 0)
        return false;
    if (unshare(CLONE_NEWNS) < 0 || !hold_own_namespace(proc, host))
        return false;
    return setns(process, CLONE_NEWNS) == 0 && hold_own_namespace(proc, run);
}

/* By dnotify, as a user has few inotify instances. Each folder stays open. */
static void watch_folders(struct ctx *cx, const struct follower_setup *setup, int host_root)
{
    strings watched = {0};
    EACH (file, setup->files) {
        const char *folder = path_parent(cx, file->path);
        if (strings_have(&watched, folder))
            continue;
        PUSH(cx, watched, folder);
        int fd = open_resolving(host_root, folder, O_RDONLY | O_DIRECTORY, 0,
                                RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
        fcntl(fd, F_NOTIFY, DN_CREATE | DN_DELETE | DN_MULTISHOT);
    }
}

static int find_regular_file(int root, const char *path, struct statx *st)
{
    OWNED int fd = open_direct(root, path + 1, O_PATH, 0);
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, st) < 0 || !S_ISREG(st->stx_mode))
        return -1;
    return fd_take(&fd);
}

static bool is_mount(const struct statx *st)
{
    return st->stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static bool is_same_file(const struct statx *a, const struct statx *b)
{
    return a->stx_ino == b->stx_ino && a->stx_dev_major == b->stx_dev_major &&
           a->stx_dev_minor == b->stx_dev_minor;
}

static bool may_take(const struct followed *file, const struct statx *st)
{
    /* Its other name could be a hidden one. */
    if (st->stx_nlink != 1)
        return false;
    /* Landlock would not let the run execute the new program, so the old one serves it better. */
    return !file->may_execute || !(st->stx_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

static bool mount_at(int tree, int root, const char *path, unsigned flags)
{
    struct statx st;
    OWNED int target = find_regular_file(root, path, &st);
    return move_mount(tree, "", target, "",
                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH | flags) == 0;
}

/* An older kernel cannot mount beneath the old file, and an open in between fails. */
static void replace_mount(int tree, int root, const char *path)
{
    CTX(cx);
    OWNED int folder = open_resolving(root, path_parent(&cx, path), O_PATH, 0,
                                      RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    if (fchdir(folder) < 0)
        return;
    bool is_beneath = mount_at(tree, root, path, MOUNT_BENEATH);
    if (umount2(path_name(path), MNT_DETACH | UMOUNT_NOFOLLOW) == 0 && !is_beneath)
        mount_at(tree, root, path, 0);
}

/* Within a granted tree, the kernel has removed the old file's mount together with the file. */
static void follow(const struct followed *file, struct mount_namespace host,
                   struct mount_namespace run)
{
    struct statx current, shown;
    OWNED int source = find_regular_file(host.root, file->path, &current);
    OWNED int target = find_regular_file(run.root, file->path, &shown);
    if (source < 0 || target < 0 || !may_take(file, &current))
        return;
    if (is_mount(&shown) && is_same_file(&current, &shown))
        return;
    if (setns(host.fd, CLONE_NEWNS) < 0)
        return;
    OWNED int tree = copy_mount(source, file->mount_flags);
    if (tree < 0 || setns(run.fd, CLONE_NEWNS) < 0)
        return;
    if (is_mount(&shown))
        replace_mount(tree, run.root, file->path);
    else
        mount_at(tree, run.root, file->path, 0);
}

/* Returns false once the run has ended. The pause bounds what a busy folder costs. */
static bool await_change(int process, int signals, const sigset_t *change)
{
    struct pollfd watched[] = {{process, POLLIN, 0}, {signals, POLLIN, 0}};
    if (poll(watched, 1, PAUSE_MS) != 0 || poll(watched, COUNT(watched), -1) < 0 ||
        watched[0].revents)
        return false;
    return sigwaitinfo(change, NULL) >= 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    CTX(cx);
    int channel = helper_begin(&cx, argv);
    struct follower_setup setup = {0};
    struct flat message = flat_receive(&cx, channel);
    flat_follower_setup(&message, &setup);
    struct mount_namespace host, run;
    if (message.broken || !enter_namespaces(setup.run, &host, &run))
        return EXIT_REFUSED;

    sigset_t change;
    sigemptyset(&change);
    sigaddset(&change, SIGIO);
    int signals = signalfd(-1, &change, SFD_CLOEXEC);
    if (signals < 0 || sigprocmask(SIG_BLOCK, &change, NULL) < 0)
        return EXIT_REFUSED;
    if (!drop_privileges(&cx, 1U << CAP_SYS_ADMIN | 1U << CAP_SYS_CHROOT) ||
        !filter_install(&cx, filter_for_helper(&cx, FOR_FOLLOWER), NULL))
        return EXIT_REFUSED;
    watch_folders(&cx, &setup, host.root);
    do {
        EACH (file, setup.files)
            follow(file, host, run);
    } while (await_change(setup.run, signals, &change));
    _exit(0);
}
