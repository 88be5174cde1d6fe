#include "cagectl/linux/replace.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char access_list[] = "system.posix_acl_access";

/* With an access list, the group's bits of the mode are its mask. The mode alone would give those
 * rights to the file's group. The draft may also have inherited a list from its folder. */
static bool keep_access_list(struct ctx *cx, int fd, const char *path)
{
    char *list = reserve(cx, XATTR_SIZE_MAX, 1);
    ssize_t size = getxattr(path, access_list, list, XATTR_SIZE_MAX);
    if (size >= 0)
        return fsetxattr(fd, access_list, list, (size_t)size, 0) == 0;
    if (errno != ENODATA)
        return errno == ENOTSUP;
    return fremovexattr(fd, access_list) == 0 || errno == ENODATA;
}

/* When a file changes its group, users move between that class and the others. */
static mode_t mode_for_any_group(mode_t mode)
{
    mode_t both = mode & mode >> 3 & S_IRWXO;
    return (mode & S_IRWXU) | both << 3 | both;
}

/* Only root can give a file away, and a user can choose only among their own groups. */
static bool keep_metadata(struct ctx *cx, int fd, const char *path)
{
    struct stat old, new;
    if (stat(path, &old) < 0)
        return errno == ENOENT || fail_errno(cx, "cannot write %s", path);
    if (fchown(fd, old.st_uid, old.st_gid) < 0)
        (void)!fchown(fd, (uid_t)-1, old.st_gid);
    if (fstat(fd, &new) < 0 || (new.st_uid != old.st_uid &&eaccess(path, W_OK) < 0))
        return fail_errno(cx, "cannot write %s", path);
    bool same_group = new.st_gid == old.st_gid;
    if (!same_group && getxattr(path, access_list, NULL, 0) >= 0) {
        errno = EPERM;
        return fail_errno(cx, "cannot keep the group of %s, which has an access list", path);
    }
    mode_t mode = same_group ? old.st_mode & ACCESSPERMS : mode_for_any_group(old.st_mode);
    return (keep_access_list(cx, fd, path) && fchmod(fd, mode) == 0) ||
           fail_errno(cx, "cannot keep the permissions of %s", path);
}

bool replace_file(struct ctx *cx, const char *path, const char *text)
{
    /* The draft's name starts with the file's, as those of ~/.claude.json's secret copies do. */
    char *draft = format(cx, "%s.XXXXXX", path);
    OWNED int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(cx, "cannot write beside %s", path);
    if (keep_metadata(cx, fd, path)) {
        if (fd_write_all(fd, text, strlen(text)) && fsync(fd) == 0 && rename(draft, path) == 0) {
            (void)sync_folder_of(cx, path);
            return true;
        }
        set_system_error(cx, "cannot write %s", path);
    }
    (void)unlink(draft);
    return false;
}
