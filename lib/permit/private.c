#include "permit/private.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CAREFULLY = O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK };

const char *store_file(struct ctx *cx, const char *store, enum store_file which)
{
    static const char *const suffixes[STORE_FILES] = {"", ".lock", ".new", ".digests"};
    return format(cx, "%s%s", store, suffixes[which]);
}

static bool check_private(struct ctx *cx, const char *path, const struct stat *st)
{
    if (!S_ISREG(st->st_mode))
        return fail(cx, "bad-store", "%s is not a regular file; name one", path);
    if (st->st_uid != geteuid())
        return fail(cx, "bad-store",
                    "%s is owned by another user (uid %u); use a store of your own", path,
                    (unsigned)st->st_uid);
    return !(st->st_mode & 077) ||
           fail(cx, "bad-store",
                "%s is open to others (mode %03o); check what it holds, then run chmod 600 %s",
                path, (unsigned)st->st_mode & 0777, shell_word(cx, path));
}

bool private_read(struct ctx *cx, const char *path, size_t limit, const char **text, size_t *length)
{
    *text = NULL;
    OWNED int fd = open(path, O_RDONLY | CAREFULLY);
    int cause = errno;
    struct stat st;
    if (fd < 0 && cause == ENOENT)
        return true;
    if ((fd < 0 ? lstat(path, &st) : fstat(fd, &st)) < 0)
        return fail(cx, "bad-store", "cannot read %s: %s", path, strerror(errno));
    if (!check_private(cx, path, &st))
        return false;
    if ((size_t)st.st_size > limit)
        return fail(cx, "bad-store", "%s is larger than the limit of %zu MiB; move it away", path,
                    limit >> 20);
    return (fd >= 0 && (*text = fd_read_all(cx, fd, limit, length))) ||
           fail(cx, "bad-store", "cannot read %s: %s", path, strerror(fd < 0 ? cause : errno));
}

static bool sync_folder_of(struct ctx *cx, const char *path)
{
    OWNED int folder = open(path_parent(cx, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && fsync(folder) == 0;
}

static bool make_folder(struct ctx *cx, const char *path)
{
    return access(path, F_OK) == 0 ||
           (errno == ENOENT && make_folder(cx, path_parent(cx, path)) &&
            (mkdir(path, 0700) == 0 || errno == EEXIST) && sync_folder_of(cx, path));
}

/* The file cannot be opened for reading, or a run could hold the lock against its revocation. */
int private_lock(struct ctx *cx, const char *store, bool wait)
{
    const char *path = store_file(cx, store, STORE_LOCK);
    OWNED int fd = make_folder(cx, path_parent(cx, store))
                       ? open(path, O_WRONLY | O_CREAT | CAREFULLY, 0200)
                       : -1;
    struct stat st;
    bool opened = fd >= 0 && fstat(fd, &st) == 0;
    if (opened && !check_private(cx, path, &st))
        return -1;
    if (opened && flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB)) == 0)
        return fd_take(&fd);
    set_system_error(cx, "cannot lock %s", path);
    return -1;
}

bool private_write(struct ctx *cx, const char *store, enum store_file which, const char *text)
{
    const char *path = store_file(cx, store, which), *draft = store_file(cx, store, STORE_DRAFT);
    unlink(draft); /* a killed writer's */
    OWNED int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | CAREFULLY, 0600);
    if (fd >= 0 && fd_write_all(fd, text, strlen(text)) && fsync(fd) == 0 && !rename(draft, path))
        return sync_folder_of(cx, path) ||
               fail_errno(cx, "%s is written, but may not outlast a crash", path);
    set_system_error(cx, "cannot write %s, which is left as it was", path);
    unlink(draft);
    return false;
}
