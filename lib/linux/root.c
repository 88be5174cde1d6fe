/* Builds the root of T1 from the plan's list. Another run in the same workspace
 * could have planted a link since we planned, so what a run can reach is opened without following
 * any. */
#include "linux/root.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/helpers.h"
#include "linux/kernel.h"
#include "linux/parallel.h"

#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/stat.h>

enum { FEWEST_STEPS_TO_SHARE = 200, BUILDERS = 2 };

/* While we build, the new root is the working directory, and absolute paths mean the host's. */
static const char *name_of(const struct mount *m)
{
    return m->path + 1;
}

/* The folder of the last path. The steps are sorted, so most lie in the same one, and a folder is
 * never mounted on after a step inside it. */
struct parent {
    const char *path;
    size_t length; /* of the part before the name */
    int fd;
};

struct builder {
    struct ctx *cx;
    int proc;
    struct parent source, target;
    const char *last; /* the last entry that was made */
};

static struct builder new_builder(struct ctx *cx, int proc)
{
    return (struct builder){cx, proc, .source.fd = -1, .target.fd = -1, .last = "/"};
}

static void end_builder(struct builder *b)
{
    fd_close(&b->source.fd);
    fd_close(&b->target.fd);
}

/* Follows no link. The path's name is then one step from the result. */
static int open_parent(struct ctx *cx, struct parent *parent, const char *path)
{
    size_t length = (size_t)(path_name(path) - path);
    if (parent->fd >= 0 && length == parent->length && !memcmp(path, parent->path, length))
        return parent->fd;
    fd_close(&parent->fd);
    const char *folder = length ? substring(cx, path, length) : ".";
    *parent = (struct parent){path, length, open_direct(AT_FDCWD, folder, O_PATH, 0)};
    return parent->fd;
}

unsigned mount_flags(const struct mount *m)
{
    unsigned flags = MOUNT_ATTR_NOSUID;
    if (!m->writable)
        flags |= MOUNT_ATTR_RDONLY;
    if (!m->devices)
        flags |= MOUNT_ATTR_NODEV;
    if (!m->mappable)
        flags |= MOUNT_ATTR_NOEXEC;
    return flags;
}

static int new_tmpfs(const char *mode, unsigned flags)
{
    OWNED int context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "mode", mode, 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, flags | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

static int copy_tree(int dir, const char *path)
{
    return open_tree(dir, path,
                     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW |
                         AT_NO_AUTOMOUNT | (*path ? 0U : AT_EMPTY_PATH));
}

static bool set_flags(int dir, const char *path, unsigned flags, unsigned recursive)
{
    struct mount_attr attributes = {.attr_set = flags};
    return mount_setattr(dir, path, AT_EMPTY_PATH | recursive, &attributes, sizeof attributes) == 0;
}

static int copy_entry(int dir, const char *name, unsigned flags)
{
    OWNED int tree = dir < 0 ? -1 : copy_tree(dir, name);
    if (tree < 0 || !set_flags(tree, "", flags | MOUNT_ATTR_NOSUID, AT_RECURSIVE))
        return -1;
    return fd_take(&tree);
}

int copy_mount(int object, unsigned flags)
{
    return copy_entry(object, "", flags);
}

static int new_bind(const char *source, unsigned flags)
{
    OWNED int object = open_direct(AT_FDCWD, source, O_PATH | O_NOFOLLOW, 0);
    return copy_mount(object, flags);
}

static bool attach(int tree, int dir, const char *path)
{
    return tree >= 0 &&
           move_mount(tree, "", dir, path,
                      MOVE_MOUNT_F_EMPTY_PATH | (*path ? 0 : MOVE_MOUNT_T_EMPTY_PATH)) == 0;
}

/* Programs such as gpg and ssh check the modes of folders. We own what we make, so the owner's bits
 * must let the run pass. The system's folders are not worth a lookup. */
static mode_t mode_on_host(const struct mount *m, const char *folder)
{
    struct stat st;
    if (m->fixed_path || stat(folder, &st) < 0)
        return 0755;
    return (st.st_mode & ALLPERMS) | S_IRUSR | S_IXUSR;
}

static bool write_text(const struct mount *m)
{
    OWNED int fd = open(name_of(m), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd >= 0 && write_past_limit(fd, m->source, strlen(m->source));
}

/* The steps are sorted, so the folders on the way to the last one need not be made again. */
static bool make_folders_to(struct builder *b, const struct mount *m)
{
    if (!strncmp(b->last, m->path, (size_t)(path_name(m->path) - m->path)))
        return true;
    char *path = substring(b->cx, m->path, strlen(m->path));
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (!path_below(b->last, path) && mkdir(path + 1, mode_on_host(m, path)) < 0 &&
            errno != EEXIST)
            return false;
    }
    return true;
}

static bool make_entry(struct builder *b, const struct mount *m)
{
    if (!make_folders_to(b, m))
        return false;
    b->last = m->path;
    int dir = open_parent(b->cx, &b->target, name_of(m));
    if (dir < 0)
        return false;
    const char *name = path_name(m->path);
    if (m->kind == MOUNT_LINK)
        return symlinkat(m->source, dir, name) == 0;
    if (m->kind == MOUNT_TEXT)
        return write_text(m);
    if (m->kind == MOUNT_FOLDER)
        return mkdirat(dir, name, mode_on_host(m, m->path)) == 0;
    if (m->folder)
        return mkdirat(dir, name, m->kind == MOUNT_CWD ? 0111 : 0755) == 0;
    return mknodat(dir, name, S_IFREG, 0) == 0;
}

static bool place(struct builder *b, const struct mount *m, int tree)
{
    int dir = tree < 0 ? -1 : open_parent(b->cx, &b->target, name_of(m));
    return dir >= 0 && attach(tree, dir, path_name(m->path));
}

static bool mount_fresh(const struct mount *m, const char *type, const char *options)
{
    if (m->inside) { /* the plan puts none inside a bind, where a link could be on the way */
        errno = EINVAL;
        return false;
    }
    unsigned long flags = MS_NOSUID;
    if (m->kind != MOUNT_PTYS)
        flags |= MS_NODEV;
    if (m->kind == MOUNT_PTYS || !m->mappable)
        flags |= MS_NOEXEC;
    return mount(type, name_of(m), type, flags, options) == 0;
}

/* A mount can be copied only from within its namespace, so the real /proc stays, covered by the
 * run's. "self" is mounted as the link that it is: it gives a pid, which is looked up in ours. */
static bool place_proc(struct builder *b, const struct mount *m)
{
    static const char *const selves[] = {"proc/self", "proc/thread-self"};
    if (!place(b, m, b->proc) || !mount_fresh(m, "tmpfs", "mode=755"))
        return false;
    EACH_OF (name, selves) {
        OWNED int link = copy_tree(b->proc, path_name(*name));
        if (mknodat(AT_FDCWD, *name, S_IFREG, 0) < 0 || !attach(link, AT_FDCWD, *name))
            return false;
    }
    return true;
}

/* After a source could not be opened: an optional one may be gone, and its entry then goes too. */
static bool skip_missing(const struct mount *m)
{
    if (!m->optional || (errno != ENOENT && errno != EACCES))
        return false;
    return m->inside || m->has_placeholder ||
           unlinkat(AT_FDCWD, name_of(m), m->folder ? AT_REMOVEDIR : 0) == 0;
}

static bool place_bind(struct builder *b, const struct mount *m)
{
    /* A path that no run can redirect is bound by name, which takes half the time. */
    if (m->fixed_path && !m->inside) {
        if (mount(m->source, name_of(m), NULL, MS_BIND | MS_REC, NULL) < 0)
            return skip_missing(m);
        return set_flags(AT_FDCWD, name_of(m), mount_flags(m), AT_RECURSIVE);
    }
    int folder = open_parent(b->cx, &b->source, m->source);
    OWNED int tree = copy_entry(folder, path_name(m->source), mount_flags(m));
    if (tree < 0)
        return skip_missing(m);
    return place(b, m, tree);
}

/* On a mount without devices, a device cannot be opened. */
static bool place_cover(struct builder *b, const struct mount *m)
{
    const unsigned flags = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV;
    OWNED int tree = m->folder ? new_tmpfs("0", flags) : new_bind("/dev/null", flags);
    return place(b, m, tree);
}

static bool take_step(struct builder *b, const struct mount *m)
{
    switch (m->kind) {
    case MOUNT_BIND:
        return place_bind(b, m);
    case MOUNT_HOME:
        return m->source ? place_bind(b, m) : mount_fresh(m, "tmpfs", "mode=700");
    case MOUNT_FRESH:
        if (m->writable)
            return mount_fresh(m, "tmpfs", "mode=1777");
        return mount_fresh(m, "tmpfs", "") && chmod(name_of(m), mode_on_host(m, m->path)) == 0;
    case MOUNT_PTYS:
        return mount_fresh(m, "devpts", "ptmxmode=666");
    case MOUNT_COVER:
        return place_cover(b, m);
    case MOUNT_PROC:
        return place_proc(b, m);
    default: /* the entry is all that there is to it */
        return true;
    }
}

static bool cannot_place(struct ctx *cx, const struct mount *m)
{
    return fail_errno(cx, "cannot place %s in the run's root", m->path);
}

static bool has_entry(struct builder *b, const struct mount *m)
{
    return m->inside || m->has_placeholder || make_entry(b, m);
}

/* A bind with nothing in it can be made at any time after the other steps. */
static bool can_be_shared(const struct plan *plan, const struct mount *m)
{
    if (plan->mounts.n < FEWEST_STEPS_TO_SHARE || m->kind != MOUNT_BIND || m->inside)
        return false;
    return m == &plan->mounts.at[plan->mounts.n - 1] || !path_within(m[1].path, m->path);
}

struct turns {
    const struct plan *plan;
    _Atomic size_t made, next;
    const struct mount *_Atomic failed;
    int error; /* of that one */
};

static void note_failure(struct turns *turns, const struct mount *m)
{
    const struct mount *none = NULL;
    if (atomic_compare_exchange_strong(&turns->failed, &none, m))
        turns->error = errno;
}

/* One builder makes all entries first, as two would only wait for each other's lock on a folder. */
static void take_turns(struct ctx *cx, void *shared, size_t index)
{
    struct turns *turns = shared;
    const struct plan *plan = turns->plan;
    struct builder b = new_builder(cx, -1);
    for (; !index && turns->made < plan->mounts.n; turns->made++) {
        const struct mount *m = &plan->mounts.at[turns->made];
        if (can_be_shared(plan, m) && !has_entry(&b, m))
            note_failure(turns, m);
    }
    for (size_t i; (i = turns->next++) < plan->mounts.n;) {
        const struct mount *m = &plan->mounts.at[i];
        while (turns->made <= i)
            syscall(SYS_nanosleep, &(struct timespec){0, 1}, NULL);
        if (!turns->failed && can_be_shared(plan, m) && !take_step(&b, m))
            note_failure(turns, m);
    }
    end_builder(&b);
}

static bool build_shared(struct ctx *cx, const struct plan *plan)
{
    struct turns turns = {.plan = plan};
    if (plan->mounts.n >= FEWEST_STEPS_TO_SHARE)
        run_in_parallel(cx, &(struct tasks){take_turns, &turns, BUILDERS, .per_thread = 1});
    errno = turns.error;
    return !turns.failed || cannot_place(cx, turns.failed);
}

bool copy_proc(struct ctx *cx, const struct plan *plan, int *proc)
{
    if (!plan->own_proc)
        return true;
    fd_close(proc);
    *proc = new_bind("/proc", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    return *proc >= 0 || fail_errno(cx, "cannot copy /proc");
}

static bool make_read_only(const struct plan *plan, int root)
{
    if (!set_flags(root, "", MOUNT_ATTR_RDONLY, 0))
        return false;
    EACH (m, plan->mounts) {
        if (m->kind != MOUNT_FRESH || m->writable)
            continue;
        if (!set_flags(root, name_of(m), MOUNT_ATTR_RDONLY, 0))
            return false;
    }
    return true;
}

bool build_root(struct ctx *cx, const struct plan *plan, int proc)
{
    /* Stacked on "/", it needs no folder on the host. */
    OWNED int root = new_tmpfs("755", MOUNT_ATTR_NOEXEC);
    if (!attach(root, AT_FDCWD, "/") || fchdir(root) < 0)
        return fail_errno(cx, "cannot mount the run's root");
    mode_t mask = umask(0);
    struct builder b = new_builder(cx, proc);
    EACH (m, plan->mounts)
        if (!can_be_shared(plan, m) && !(has_entry(&b, m) && take_step(&b, m)))
            return cannot_place(cx, m);
    end_builder(&b);
    if (!build_shared(cx, plan))
        return false;
    umask(mask);
    return make_read_only(plan, root) || fail_errno(cx, "cannot make the run's root read-only");
}

int copy_host_root(void)
{
    return new_bind("/", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

int copy_folder(const char *path)
{
    return new_bind(path, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

bool show_process(int proc, pid_t pid)
{
    CTX(cx);
    const char *path = format(&cx, "/proc/%d", pid);
    if (mkdir(path, 0555) < 0)
        return false;
    OWNED int entry = copy_tree(proc, path_name(path));
    if (attach(entry, AT_FDCWD, path))
        return true;
    int cause = errno;
    rmdir(path);
    errno = cause;
    return false;
}

void hide_process(pid_t pid)
{
    CTX(cx);
    const char *path = format(&cx, "/proc/%d", pid);
    umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
    rmdir(path);
}
