#include "cage-warden/files/request.h"

#include "cage-warden/files/guards.h"
#include "cage-warden/files/kernel_changes.h"
#include "cage-warden/files/reads.h"
#include "cage-warden/git/commands.h"
#include "cage-warden/git/rollback.h"

enum { MOST_LOOKS = 64 };

enum null_path {
    NULL_IS_FAULT,
    NULL_IS_DESCRIPTOR, /* as in futimens(3) */
    NULL_IS_EMPTY,      /* with AT_EMPTY_PATH; and an empty path is the descriptor */
};

/* Where each argument is. Positions count from 1, and 0 is none. */
static const struct shape {
    int number;
    guard *guard;
    uint8_t dir, path, dir2, path2, flags, rest;
    int implied; /* flags */
    enum null_path null_path;
} shapes[] = {
    {SYS_openat, guard_open, 1, 2, .flags = 3, .rest = 4},
    {SYS_openat2, guard_openat2, 1, 2, .rest = 3},
    {SYS_unlinkat, guard_unlink, 1, 2, .flags = 3},
    {SYS_mkdirat, guard_mkdir, 1, 2, .rest = 3},
    {SYS_mknodat, guard_mknod, 1, 2, .rest = 3},
    {SYS_renameat2, guard_rename, 1, 2, 3, 4, .flags = 5},
    {SYS_renameat, guard_rename, 1, 2, 3, .path2 = 4},
    {SYS_linkat, guard_link, 1, 2, 3, 4, .flags = 5},
    {SYS_symlinkat, guard_symlink, 2, 3, .path2 = 1},
    {SYS_truncate, guard_truncate, 0, 1, .rest = 2},
    {SYS_utimensat, guard_utimensat, 1, 2, .flags = 4, .rest = 3, .null_path = NULL_IS_DESCRIPTOR},
    {SYS_fchmodat, guard_chmod, 1, 2, .rest = 3},
    {CALL_fchmodat2, guard_chmod, 1, 2, .flags = 4, .rest = 3},
    {SYS_fchmod, guard_chmod, 1, 0, .rest = 2},
    {SYS_fchownat, guard_chown, 1, 2, .flags = 5, .rest = 3},
    {SYS_fchown, guard_chown, 1, 0, .rest = 2},
    {SYS_setxattr, guard_setxattr, 0, 1, .rest = 2},
    {SYS_lsetxattr, guard_setxattr, 0, 1, .rest = 2, .implied = AT_SYMLINK_NOFOLLOW},
    {SYS_fsetxattr, guard_setxattr, 1, 0, .rest = 2},
    {CALL_setxattrat, guard_setxattrat, 1, 2, .flags = 3, .rest = 4, .null_path = NULL_IS_EMPTY},
    {SYS_removexattr, guard_removexattr, 0, 1, .rest = 2},
    {SYS_lremovexattr, guard_removexattr, 0, 1, .rest = 2, .implied = AT_SYMLINK_NOFOLLOW},
    {SYS_fremovexattr, guard_removexattr, 1, 0, .rest = 2},
    {CALL_removexattrat, guard_removexattr, 1, 2, .flags = 3, .rest = 4,
     .null_path = NULL_IS_EMPTY},
    {SYS_execve, watch_exec, .path = 1},
    {SYS_execveat, watch_exec, 1, .path = 2},
    {SYS_newfstatat, watch_look, 1, .path = 2},
    {SYS_statx, watch_look, 1, .path = 2},
    {SYS_faccessat, watch_look, 1, .path = 2},
    {SYS_faccessat2, watch_look, 1, .path = 2},
    {SYS_readlinkat, watch_look, 1, .path = 2},
    {SYS_chdir, watch_look, .path = 1},
#ifdef SYS_open /* arm64 has none of the older forms */
    {SYS_open, guard_open, 0, 1, .flags = 2, .rest = 3},
    {SYS_creat, guard_open, 0, 1, .rest = 2, .implied = O_CREAT | O_WRONLY | O_TRUNC},
    {SYS_unlink, guard_unlink, .path = 1},
    {SYS_rmdir, guard_unlink, 0, 1, .implied = AT_REMOVEDIR},
    {SYS_mkdir, guard_mkdir, 0, 1, .rest = 2},
    {SYS_mknod, guard_mknod, 0, 1, .rest = 2},
    {SYS_rename, guard_rename, 0, 1, .path2 = 2},
    {SYS_link, guard_link, 0, 1, .path2 = 2},
    {SYS_symlink, guard_symlink, 0, 2, .path2 = 1},
    {SYS_futimesat, guard_utimes, 1, 2, .rest = 3, .null_path = NULL_IS_DESCRIPTOR},
    {SYS_utimes, guard_utimes, 0, 1, .rest = 2},
    {SYS_utime, guard_utime, 0, 1, .rest = 2},
    {SYS_chmod, guard_chmod, 0, 1, .rest = 2},
    {SYS_chown, guard_chown, 0, 1, .rest = 2},
    {SYS_lchown, guard_chown, 0, 1, .rest = 2, .implied = AT_SYMLINK_NOFOLLOW},
    {SYS_stat, watch_look, .path = 1},
    {SYS_lstat, watch_look, .path = 1},
    {SYS_access, watch_look, .path = 1},
    {SYS_readlink, watch_look, .path = 1},
#endif
};

static long read_path(struct call *call, const struct shape *shape, struct file_request *r)
{
    uint64_t address = call->data.args[shape->path - 1];
    if (!address && shape->null_path == NULL_IS_DESCRIPTOR && r->dir != AT_FDCWD)
        return 0;
    bool may_be_empty = shape->null_path == NULL_IS_EMPTY && r->flags & AT_EMPTY_PATH;
    r->path = "";
    long error = address || !may_be_empty ? peek_at_text(call, address, &r->path) : 0;
    if (may_be_empty && !*r->path) {
        r->path = NULL;
        r->flags &= ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
    }
    return error;
}

/* The paths may be another process's until still_waiting has been asked. */
static long read_request(struct call *call, const struct shape *shape, struct file_request *r)
{
    const __u64 *arguments = call->data.args;
    *r = (struct file_request){.dir = shape->dir ? int_argument(call, shape->dir - 1) : AT_FDCWD,
                               .dir2 = shape->dir2 ? int_argument(call, shape->dir2 - 1) : AT_FDCWD,
                               .flags = shape->flags ? int_argument(call, shape->flags - 1)
                                                     : shape->implied,
                               .rest = shape->rest ? arguments + shape->rest - 1 : NULL};
    long error = shape->path ? read_path(call, shape, r) : 0;
    if (!error && shape->path2)
        error = peek_at_text(call, arguments[shape->path2 - 1], &r->path2);
    return error;
}

long run_guard(struct call *call, guard *run, const struct file_request *r)
{
    for (int looks = 0; looks < MOST_LOOKS && lock_trees(call); looks++) {
        long result = run(call, r);
        note_what_is_left(call);
        unlock_trees(call);
        if (result != LOOK_AGAIN)
            return result;
    }
    return -EBUSY;
}

static long answer_request(struct call *call, const struct shape *shape)
{
    struct file_request r;
    long result = read_request(call, shape, &r);
    /* A fault in the arguments has nothing to do with the file system, so the kernel may name it.
     */
    if (result && may_continue(call))
        return CONTINUE;
    bool opens = shape->guard == guard_open || shape->guard == guard_openat2;
    if (result)
        return opens ? refuse_text_to_open(call, result) : result;
    if (kernel_may_change(call, shape->guard, &r))
        return CONTINUE;
    /* open_quickly does only what the run may do anyway, and tells only the call's own id. */
    bool is_quick = call->pattern->group == CALLS_READ && call->plan->read_traps;
    if (r.path && !is_quick && !still_waiting(call))
        return -ESRCH;
    result = run_guard(call, shape->guard, &r);
    /* git tries to remove each folder that it may have emptied, and expects to fail. */
    bool removes_folder = shape->guard == guard_unlink && r.flags;
    if (result == -EACCES && call->pattern->group == CALLS_WRITE && !removes_folder)
        stop_command(call);
    return result;
}

long on_file_call(struct call *call)
{
    if (call->pattern->group == CALLS_READ && call->warden->run_uses_landlock)
        return CONTINUE; /* see on_landlock */
    if (call->pattern->group == CALLS_WRITE)
        call->warden->last_write_ms = now_ms();
    EACH_OF (shape, shapes)
        if (shape->number == call->data.nr)
            return answer_request(call, shape);
    return -ENOSYS;
}

mode_t descriptor_access(struct call *call, int fd)
{
    struct stat link;
    if (lstat(format(&call->cx, "%d/fd/%d", call->thread, fd), &link) < 0)
        return 0;
    return link.st_mode & (S_IRUSR | S_IWUSR);
}

/* For the calls that take no O_PATH descriptor. A copy spares two lookups in /proc. */
static long locate_open_file(struct call *call, int fd, struct place *place)
{
    long copy = call->plan->facts->features & HAS_GETFD ? borrow(call, fd) : -1;
    if (copy < 0)
        return descriptor_access(call, fd) ? locate_descriptor(call, fd, place) : -EBADF;
    return fcntl((int)copy, F_GETFL) & O_PATH ? -EBADF : locate_held(call, copy, place);
}

long locate_request(struct call *call, const struct file_request *r, struct place *place)
{
    if (r->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) || (!r->path && r->flags))
        return -EINVAL;
    if (!r->path)
        return locate_open_file(call, r->dir, place);
    if (!*r->path && r->flags & AT_EMPTY_PATH)
        return locate_descriptor(call, r->dir, place);
    enum last_name last = r->flags & AT_SYMLINK_NOFOLLOW ? LAST_STAY : LAST_FOLLOW;
    return locate_object(call, (struct lookup){r->dir, r->path, last, .right = MAY_WRITE}, place);
}
