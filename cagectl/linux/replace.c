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

/* With an access list, the group's bits of the mode are its mask. The mode alone would give those
 * rights to the file's group. The draft may also have inherited a list from its folder. */
static bool keep_access_list(struct ctx *cx, int fd, const char *path)
{
    static const char name[] = "system.posix_acl_access";
    char *list = reserve(cx, XATTR_SIZE_MAX, 1);
    ssize_t size = getxattr(path, name, list, XATTR_SIZE_MAX);
    if (size >= 0)
        return fsetxattr(fd, name, list, (size_t)size, 0) == 0;
    if (errno != ENODATA)
        return errno == ENOTSUP;
    return fremovexattr(fd, name) == 0 || errno == ENODATA;
}

/* Only root can give a file away, and a user can choose only among their own groups. False if the
 * group is another now. */
static bool keep_group(int fd, const struct stat *old)
{
    struct stat new;
    return fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0 ||
           (fstat(fd, &new) == 0 && new.st_gid == old->st_gid);
}

static bool keep_metadata(struct ctx *cx, int fd, const char *path)
{
    struct stat old;
    if (stat(path, &old) < 0)
        return errno == ENOENT;
    mode_t mode = old.st_mode & ACCESSPERMS;
    if (!keep_group(fd, &old)) /* its members get no more than they had as others */
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    return keep_access_list(cx, fd, path) && fchmod(fd, mode) == 0;
}

bool replace_file(struct ctx *cx, const char *path, const char *text)
{
    /* The draft's name starts with the file's, as those of ~/.claude.json's secret copies do. */
    char *draft = format(cx, "%s.XXXXXX", path);
    OWNED int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(cx, "cannot write beside %s", path);
    if (fd_write_all(fd, text, strlen(text)) && keep_metadata(cx, fd, path) && fsync(fd) == 0 &&
        rename(draft, path) == 0) {
        (void)sync_folder_of(cx, path);
        return true;
    }
    set_system_error(cx, "cannot write %s", path);
    (void)unlink(draft);
    return false;
}
