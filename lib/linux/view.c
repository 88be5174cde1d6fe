/* The host's files, as planning and the evaluator see them. */
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/kernel.h"
#include "linux/linux.h"

#include <dirent.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { MOST_BYTES = 1 << 20 };

static enum node_type type_of(unsigned mode)
{
    return S_ISREG(mode)    ? NODE_FILE
           : S_ISDIR(mode)  ? NODE_FOLDER
           : S_ISLNK(mode)  ? NODE_LINK
           : S_ISSOCK(mode) ? NODE_SOCKET
                            : NODE_DEVICE;
}

static struct node look(const char *path)
{
    struct stat st;
    if (lstat(path, &st) < 0)
        return (struct node){.type =
                                 errno == ENOENT || errno == ENOTDIR ? NODE_MISSING : NODE_BLOCKED};
    return (struct node){type_of(st.st_mode),
                         st.st_dev,
                         st.st_ino,
                         st.st_nlink,
                         st.st_mode & (S_IWGRP | S_IWOTH) || st.st_uid == getauxval(AT_EUID),
                         st.st_mode & S_IROTH};
}

static const char *read_link(struct ctx *cx, const char *path)
{
    char target[PATH_MAX]; /* the kernel's own limit, NUL included */
    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 ? substring(cx, target, (size_t)length) : NULL;
}

/* These files may be hostile: a link to a device must not be opened, nor a FIFO waited for. */
static const char *read_file(struct ctx *cx, const char *path)
{
    struct stat st;
    if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
        return NULL;
    OWNED int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? NULL : fd_read_all(cx, fd, MOST_BYTES, NULL);
}

static folder_entries list(struct ctx *cx, const char *path, size_t most)
{
    folder_entries entries = {0};
    OWNED int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent64 batch[16]; /* readdir would fill 32 KiB, however little we want */
    for (ssize_t bytes; folder >= 0 && entries.n < most &&
                        (bytes = getdents64(folder, batch, sizeof batch)) > 0;) {
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < bytes && entries.n < most; at += entry->d_reclen) {
            entry = (const struct dirent64 *)((const char *)batch + at);
            if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
                continue;
            const char *name = substring(cx, entry->d_name, strlen(entry->d_name));
            PUSH(cx, entries,
                 {name, entry->d_type == DT_UNKNOWN ? look(path_join(cx, path, name)).type
                                                    : type_of(DTTOIF((unsigned)entry->d_type))});
        }
    }
    return entries;
}

/* When in doubt, yes: that only denies more. */
static bool folds_case(struct ctx *cx, const char *path)
{
    static const unsigned long exact[] = {EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC,
                                          BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                          F2FS_SUPER_MAGIC,  OVERLAYFS_SUPER_MAGIC};
    const unsigned long get_flags = _IOR('f', 1, long), casefold = 0x40000000;
    OWNED int folder = -1;
    while (folder < 0 && !streq(path, "/")) {
        path = path_parent(cx, path);
        folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0 && errno != ENOENT && errno != ENOTDIR)
            return true;
    }
    struct statfs fs;
    unsigned long flags = 0;
    if (fstatfs(folder, &fs) < 0 || (ioctl(folder, get_flags, &flags) == 0 && flags & casefold))
        return true;
    EACH_OF (type, exact)
        if ((unsigned long)fs.f_type == *type)
            return false;
    return true;
}

const struct view host_view = {look, read_link, read_file, list, folds_case};

const char *script_interpreter(struct ctx *cx, const char *path)
{
    char line[256] = ""; /* all that the kernel reads of it */
    struct stat st;
    if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
        return NULL;
    OWNED int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    const char *rest = fd >= 0 && read(fd, line, sizeof line - 1) > 0 ? after(line, "#!") : NULL;
    if (!rest)
        return NULL;
    rest += strspn(rest, " \t");
    return substring(cx, rest, strcspn(rest, " \t\n"));
}
