/* Builds the root of T1 from the plan's list, and enters it. Paths are opened without following
 * links: another run in the same workspace could have planted one since we planned. */
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/kernel.h"
#include "linux/linux.h"

#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

struct site {
    struct ctx *cx;
    int root;
    int proc;
    descriptors to_seal; /* tmpfs mounts that become read-only once they are filled */
};

static int new_file_system(const char *type, const char *option, const char *value, unsigned flags)
{
    OWNED int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, option, value, 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, flags | MOUNT_ATTR_NOSUID);
}

static int new_tmpfs(const char *mode, unsigned flags)
{
    return new_file_system("tmpfs", "mode", mode, flags | MOUNT_ATTR_NODEV);
}

static int copy_tree(int dir, const char *path)
{
    return open_tree(dir, path,
                     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW |
                         (*path ? 0U : AT_EMPTY_PATH));
}

static bool set_flags(int tree, unsigned flags, unsigned recursive)
{
    struct mount_attr attributes = {.attr_set = flags};
    return mount_setattr(tree, "", AT_EMPTY_PATH | recursive, &attributes, sizeof attributes) == 0;
}

static int new_bind(const char *source, unsigned flags)
{
    OWNED int object = open_direct(AT_FDCWD, source, O_PATH | O_NOFOLLOW, 0);
    OWNED int tree = object < 0 ? -1 : copy_tree(object, "");
    return tree >= 0 && set_flags(tree, flags | MOUNT_ATTR_NOSUID, AT_RECURSIVE) ? fd_take(&tree)
                                                                                 : -1;
}

static bool attach(int tree, int dir, const char *path)
{
    return tree >= 0 &&
           move_mount(tree, "", dir, path,
                      MOVE_MOUNT_F_EMPTY_PATH | (*path ? 0 : MOVE_MOUNT_T_EMPTY_PATH)) == 0;
}

static int make_entry(const struct site *site, const struct mount *m)
{
    const char *name = m->path + 1;
    if (m->kind == MOUNT_LINK)
        return symlinkat(m->source, site->root, name);
    if (m->folder)
        return mkdirat(site->root, name, m->kind == MOUNT_CWD ? 0111 : 0755);
    return mknodat(site->root, name, S_IFREG, 0);
}

static bool make_with_parents(const struct site *site, const struct mount *m)
{
    if (make_entry(site, m) == 0)
        return true;
    if (errno != ENOENT)
        return false;
    char *name = substring(site->cx, m->path + 1, strlen(m->path + 1));
    for (char *slash = name; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (mkdirat(site->root, name, 0755) < 0 && errno != EEXIST)
            return false;
    }
    return make_entry(site, m) == 0;
}

static bool place(const struct site *site, const struct mount *m, int tree)
{
    if (tree < 0)
        return false;
    if (!m->inside)
        return make_with_parents(site, m) && attach(tree, site->root, m->path + 1);
    OWNED int target = open_direct(site->root, m->path + 1, O_PATH | O_NOFOLLOW, 0);
    return target >= 0 && attach(tree, target, "");
}

/* A mount can be copied only from within its namespace, so the real /proc stays, covered by the
 * run's. "self" is mounted as the link that it is: it gives a pid, which is looked up in ours. */
static bool place_proc(const struct site *site, const struct mount *m)
{
    static const char *const selves[] = {"self", "thread-self"};

    OWNED int own = new_tmpfs("755", MOUNT_ATTR_NOEXEC);
    if (!place(site, m, site->proc) || !attach(own, site->root, "proc"))
        return false;
    EACH_OF (name, selves) {
        OWNED int link = copy_tree(site->proc, *name);
        if (mknodat(own, *name, S_IFREG, 0) < 0 || !attach(link, own, *name))
            return false;
    }
    return true;
}

static bool take_step(struct site *site, const struct mount *m)
{
    unsigned flags = (m->writable ? 0 : MOUNT_ATTR_RDONLY) | (m->devices ? 0 : MOUNT_ATTR_NODEV) |
                     (m->mappable ? 0 : MOUNT_ATTR_NOEXEC);
    OWNED int tree = -1;
    switch (m->kind) {
    case MOUNT_BIND:
        tree = new_bind(m->source, flags);
        return (tree < 0 && m->optional && (errno == ENOENT || errno == EACCES)) ||
               place(site, m, tree);
    case MOUNT_FRESH:
        tree = new_tmpfs(m->writable ? "1777" : "755", flags & MOUNT_ATTR_NOEXEC);
        if (!place(site, m, tree))
            return false;
        if (!m->writable)
            PUSH(site->cx, site->to_seal, fd_take(&tree));
        return true;
    case MOUNT_PTYS:
        tree = new_file_system("devpts", "ptmxmode", "666", MOUNT_ATTR_NOEXEC);
        return place(site, m, tree);
    case MOUNT_COVER: /* on a mount without devices, a device cannot be opened */
        flags = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV;
        tree = m->folder ? new_tmpfs("0", flags) : new_bind("/dev/null", flags);
        return place(site, m, tree);
    case MOUNT_PROC:
        return place_proc(site, m);
    default: /* /etc may be there already */
        return make_with_parents(site, m) || (m->folder && errno == EEXIST);
    }
}

/* Half the mounts are entries of /etc, read-only. Nobody but root can plant a link on the way
 * to those, so they are bound by name and sealed all at once, which takes half the time. */
static bool is_routine(const struct plan *plan, const struct mount *m)
{
    return m->kind == MOUNT_BIND && !m->inside && !m->writable && !m->devices && m->mappable &&
           plan->facts->uid && m->optional && after(m->path, "/etc/") &&
           !strchr(m->path + strlen("/etc/"), '/');
}

static bool place_routine(const struct site *site, const struct plan *plan)
{
    if (fchdir(site->root) < 0)
        return fail_errno(site->cx, "cannot enter the run's root");
    EACH (m, plan->mounts)
        if (is_routine(plan, m) &&
            !(make_with_parents(site, m) &&
              (mount(m->source, m->path + 1, NULL, MS_BIND | MS_REC, NULL) == 0 ||
               (errno == ENOENT && remove(m->path + 1) == 0))))
            return fail_errno(site->cx, "cannot place %s in the run's root", m->path);
    struct mount_attr open = {.attr_clr = MOUNT_ATTR_RDONLY};
    return (set_flags(site->root, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID,
                      AT_RECURSIVE) &&
            mount_setattr(site->root, "", AT_EMPTY_PATH, &open, sizeof open) == 0) ||
           fail_errno(site->cx, "cannot make the system's files read-only");
}

bool copy_proc(struct ctx *cx, const struct plan *plan, int *proc)
{
    if (!plan->own_proc)
        return true;
    fd_close(proc);
    *proc = new_bind("/proc", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    return *proc >= 0 || fail_errno(cx, "cannot copy /proc");
}

bool enter_root(struct ctx *cx, const struct plan *plan, int proc)
{
    /* Stacked on "/", it needs no folder on the host, and absolute paths still mean the host's. */
    struct site site = {cx, new_tmpfs("755", MOUNT_ATTR_NOEXEC), proc, {0}};
    if (!attach(site.root, AT_FDCWD, "/"))
        return fail_errno(cx, "cannot mount the run's root");
    PUSH(cx, site.to_seal, site.root);
    mode_t mask = umask(0);
    if (!place_routine(&site, plan))
        return false;
    EACH (m, plan->mounts)
        if (!is_routine(plan, m) && !take_step(&site, m))
            return fail_errno(cx, "cannot place %s in the run's root", m->path);
    umask(mask);
    if (syscall(SYS_pivot_root, ".", ".") < 0)
        return fail_errno(cx, "cannot enter the run's root (--tier t2 does without one)");
    EACH (tree, site.to_seal) {
        if (!set_flags(*tree, MOUNT_ATTR_RDONLY, 0))
            return fail_errno(cx, "cannot make the run's root read-only");
        fd_close(tree);
    }
    return true;
}

int copy_host_root(void)
{
    return new_bind("/", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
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
