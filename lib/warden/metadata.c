/* The write guard: changes that Landlock does not see. Only a refused truncate continues, and
 * only from ABI 3, where Landlock refuses it too. */
#include "warden/internal.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

static long find_writable(struct call *call, const struct request *r, struct place *place)
{
    long error = locate_request(call, r, place);
    if (error || place->in_memory || is_own_terminal(call->warden, place))
        return error;
    struct verdict verdict = may_write(call, place);
    return verdict.allowed && (!verdict.rule->direct || in_scratch(verdict)) ? 0 : -EACCES;
}

static bool is_barred_memfd(const struct call *call, const struct place *place)
{
    return place->in_memory && S_ISREG(place->st.st_mode) &&
           call->plan->calls[CALLS_MEMFD].action != CALL_PASS;
}

long guard_chmod(struct call *call, const struct request *r)
{
    struct place place;
    mode_t mode = (mode_t)*r->rest;
    long error = find_writable(call, r, &place);
    if (error)
        return error;
    if ((mode & (S_ISUID | S_ISGID) && !S_ISDIR(place.st.st_mode) &&
         !call->plan->waived[CLASS_PRIVILEGE]) ||
        (mode & (S_IXUSR | S_IXGRP | S_IXOTH) && is_barred_memfd(call, &place)))
        return -EPERM;
    return result_of(chmod(own_link(call, place.object), mode));
}

long guard_chown(struct call *call, const struct request *r)
{
    struct place place;
    long result = find_writable(call, r, &place);
    if (result)
        return result;
    result =
        result_of(fchownat(place.object, "", (uid_t)r->rest[0], (gid_t)r->rest[1], AT_EMPTY_PATH));
    return result == -EINVAL ? -EPERM : result; /* an id that our user namespace lacks */
}

static long read_times(struct call *call, uint64_t address, struct timespec times[2])
{
    if (streq(call->name, "utimensat"))
        return read_bytes(call, address, times, 2 * sizeof *times);
    struct timeval coarse[2] = {{0}};
    struct utimbuf seconds = {0};
    long error;
    if (streq(call->name, "utime")) {
        error = read_bytes(call, address, &seconds, sizeof seconds);
        coarse[0].tv_sec = seconds.actime;
        coarse[1].tv_sec = seconds.modtime;
    } else
        error = read_bytes(call, address, coarse, sizeof coarse);
    for (int i = 0; i < 2 && !error; i++) {
        if (coarse[i].tv_usec < 0 || coarse[i].tv_usec >= 1000000)
            return -EINVAL;
        TIMEVAL_TO_TIMESPEC(&coarse[i], &times[i]);
    }
    return error;
}

/* Whoever holds a file open for writing decides its times anyway, unless it was inherited. */
static bool is_open_for_writing(const struct call *call, int fd)
{
    struct stat st;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || !(flags & O_ACCMODE) || fstat(fd, &st) < 0)
        return false;
    EACH (file, call->plan->facts->inherited)
        if (file->device == st.st_dev && file->inode == st.st_ino)
            return false;
    return S_ISREG(st.st_mode);
}

long guard_times(struct call *call, const struct request *r)
{
    struct place place = {0};
    struct timespec times[2] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
    long error = *r->rest ? read_times(call, *r->rest, times) : 0;
    if (error || (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT))
        return error;
    bool borrows = !r->path && !r->flags && call->plan->facts->features & HAS_GETFD;
    long fd = borrows ? borrow(call, r->dir) : -1;
    if (fd >= 0 && is_open_for_writing(call, (int)fd))
        return result_of(futimens((int)fd, times));
    error = find_writable(call, r, &place);
    /* Whoever may write a device may touch it: `touch /dev/null` is common in scripts. */
    if (error == -EACCES && place.exists && S_ISCHR(place.st.st_mode) &&
        times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW &&
        may_write(call, &place).allowed)
        return 0;
    return error ? error : result_of(utimensat(AT_FDCWD, own_link(call, place.object), times, 0));
}

/* On T1 we hold CAP_SYS_ADMIN, which must not count for the caller. */
static long find_attribute(struct call *call, const struct request *r, const char **name,
                           struct place *place)
{
    long error = read_text(call, *r->rest, name);
    if (!error)
        error = find_writable(call, r, place);
    return !error && (after(*name, "security.") || after(*name, "trusted.") ||
                      is_barred_memfd(call, place))
               ? -EPERM
               : error;
}

long guard_setxattr(struct call *call, const struct request *r)
{
    struct place place;
    const char *name;
    size_t size = r->rest[2];
    if (size > XATTR_SIZE_MAX)
        return -E2BIG;
    void *value = alloc(&call->cx, size, 1);
    long error = size ? read_bytes(call, r->rest[1], value, size) : 0;
    if (!error)
        error = find_attribute(call, r, &name, &place);
    return error ? error
                 : result_of(
                       setxattr(own_link(call, place.object), name, value, size, (int)r->rest[3]));
}

long guard_removexattr(struct call *call, const struct request *r)
{
    struct place place;
    const char *name;
    long error = find_attribute(call, r, &name, &place);
    return error ? error : result_of(removexattr(own_link(call, place.object), name));
}

long guard_truncate(struct call *call, const struct request *r)
{
    struct place place;
    struct rlimit limit;
    off_t length = (off_t)*r->rest;
    long error = length < 0 ? -EINVAL : find_writable(call, r, &place);
    if (error)
        return refuse(call, (int)-error);
    if (prlimit(call->thread, RLIMIT_FSIZE, NULL, &limit) < 0)
        return -errno;
    if (S_ISREG(place.st.st_mode) && length > place.st.st_size && (rlim_t)length > limit.rlim_cur) {
        signal_member(call->warden, (pid_t)status_field(call, "Tgid", 10), SIGXFSZ);
        return -EFBIG;
    }
    return result_of(truncate(own_link(call, place.object), length));
}
