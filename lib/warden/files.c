/* Copies the arguments of a file call once, and hands them on in one shape. */
#include "warden/internal.h"

/* Positions count from 1, and 0 is none. With no path, `dir` is the file itself. */
static const struct shape {
    const char *name;
    long (*guard)(struct call *call, const struct request *r);
    int dir, path, dir2, path2, flags, rest;
    int implied; /* flags */
} shapes[] = {
    {"openat", guard_open, 1, 2, .flags = 3, .rest = 4},
    {"open", guard_open, 0, 1, .flags = 2, .rest = 3},
    {"creat", guard_open, 0, 1, .rest = 2, .implied = O_CREAT | O_WRONLY | O_TRUNC},
    {"unlinkat", guard_unlink, 1, 2, .flags = 3},
    {"unlink", guard_unlink, .path = 1},
    {"rmdir", guard_unlink, 0, 1, .implied = AT_REMOVEDIR},
    {"utimensat", guard_times, 1, 2, .flags = 4, .rest = 3},
    {"futimesat", guard_times, 1, 2, .rest = 3},
    {"utimes", guard_times, 0, 1, .rest = 2},
    {"utime", guard_times, 0, 1, .rest = 2},
    {"fchmodat", guard_chmod, 1, 2, .rest = 3},
    {"fchmod", guard_chmod, 1, 0, .rest = 2},
    {"chmod", guard_chmod, 0, 1, .rest = 2},
    {"mkdirat", guard_mkdir, 1, 2, .rest = 3},
    {"mkdir", guard_mkdir, 0, 1, .rest = 2},
    {"renameat2", guard_rename, 1, 2, 3, 4, .flags = 5},
    {"renameat", guard_rename, 1, 2, 3, .path2 = 4},
    {"rename", guard_rename, 0, 1, .path2 = 2},
    {"linkat", guard_link, 1, 2, 3, 4, .flags = 5},
    {"link", guard_link, 0, 1, .path2 = 2},
    {"symlinkat", guard_symlink, 2, 3, .path2 = 1},
    {"symlink", guard_symlink, 0, 2, .path2 = 1},
    {"mknodat", guard_mknod, 1, 2, .rest = 3},
    {"mknod", guard_mknod, 0, 1, .rest = 2},
    {"truncate", guard_truncate, 0, 1, .rest = 2},
    {"fchownat", guard_chown, 1, 2, .flags = 5, .rest = 3},
    {"fchown", guard_chown, 1, 0, .rest = 2},
    {"chown", guard_chown, 0, 1, .rest = 2},
    {"lchown", guard_chown, 0, 1, .rest = 2, .implied = AT_SYMLINK_NOFOLLOW},
    {"setxattr", guard_setxattr, 0, 1, .rest = 2},
    {"lsetxattr", guard_setxattr, 0, 1, .rest = 2, .implied = AT_SYMLINK_NOFOLLOW},
    {"fsetxattr", guard_setxattr, 1, 0, .rest = 2},
    {"removexattr", guard_removexattr, 0, 1, .rest = 2},
    {"lremovexattr", guard_removexattr, 0, 1, .rest = 2, .implied = AT_SYMLINK_NOFOLLOW},
    {"fremovexattr", guard_removexattr, 1, 0, .rest = 2},
    /* Only watched. */
    {"newfstatat", .dir = 1, .path = 2},
    {"statx", .dir = 1, .path = 2},
    {"faccessat", .dir = 1, .path = 2},
    {"faccessat2", .dir = 1, .path = 2},
    {"readlinkat", .dir = 1, .path = 2},
    {"execveat", .dir = 1, .path = 2},
    {"stat", .path = 1},
    {"lstat", .path = 1},
    {"access", .path = 1},
    {"readlink", .path = 1},
    {"chdir", .path = 1},
    {"execve", .path = 1},
};

static long take_shape(struct call *call, const struct shape *shape)
{
    const __u64 *arguments = call->data.args;
    struct request r = {.guard = shape->guard,
                        .dir = shape->dir ? int_argument(call, shape->dir - 1) : AT_FDCWD,
                        .dir2 = shape->dir2 ? int_argument(call, shape->dir2 - 1) : AT_FDCWD,
                        .flags =
                            shape->flags ? int_argument(call, shape->flags - 1) : shape->implied,
                        .rest = shape->rest ? arguments + shape->rest - 1 : NULL};
    /* futimens(3) is utimensat with a NULL path. */
    bool by_path = shape->path &&
                   (shape->guard != guard_times || arguments[shape->path - 1] || r.dir == AT_FDCWD);
    long error = by_path ? read_text(call, arguments[shape->path - 1], &r.path) : 0;
    if (!error && shape->path2)
        error = read_text(call, arguments[shape->path2 - 1], &r.path2);
    if (!error)
        call->request = memcpy(alloc(&call->cx, 1, sizeof r), &r, sizeof r);
    return error;
}

long read_request(struct call *call)
{
    EACH_OF (shape, shapes)
        if (streq(shape->name, call->name))
            return take_shape(call, shape);
    return -ENOSYS;
}

long on_file_call(struct call *call)
{
    long error = read_request(call);
    if (error)
        return refuse(call, (int)-error);
    return call->request->guard ? call->request->guard(call, call->request) : CONTINUE;
}

/* fchmod and its like refuse an O_PATH descriptor, whose link in /proc has no permissions. */
static bool is_open_file(struct call *call, int fd)
{
    struct stat link;
    return lstat(format(&call->cx, "%d/fd/%d", call->thread, fd), &link) == 0 &&
           link.st_mode & S_IRWXU;
}

/* For the calls that act on an object and not on a name. */
long locate_request(struct call *call, const struct request *r, struct place *place)
{
    if (r->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) || (!r->path && r->flags))
        return -EINVAL;
    if (!r->path && !is_open_file(call, r->dir))
        return -EBADF;
    if (!r->path || (!*r->path && r->flags & AT_EMPTY_PATH))
        return locate_descriptor(call, r->dir, place);
    long error = locate(call, r->dir, r->path,
                        r->flags & AT_SYMLINK_NOFOLLOW ? LINK_STAY : LINK_FOLLOW, place);
    return error ? error : open_object(call, place);
}

struct verdict may_write(struct call *call, const struct place *place)
{
    return place->path ? plan_may(&call->cx, call->plan, MAY_WRITE, place->path)
                       : (struct verdict){false, NULL, CLASS_NONE};
}
