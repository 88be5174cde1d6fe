/* Changes to a file that Landlock does not see: its mode, owner, times, attributes and size. */
#include "base/text.h"
#include "cage-warden/files/guards.h"
#include "cage-warden/files/other_names.h"
#include "cage-warden/files/terminals.h"
#include "cage-warden/files/undo.h"
#include "cage-warden/git/changes.h"
#include "cage-warden/inner/verdicts.h"
#include "cage-warden/process/lifetime.h"
#include "cage-warden/watch.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

static long prepare_change(struct call *call, const struct place *place, enum file_change change)
{
    if (!place->in_memory && !is_own_terminal(call, place)) {
        struct verdict verdict = judge_place(call, MAY_WRITE, place);
        if (!verdict.allowed && (change == CHANGE_BYTES || !may_change_metadata(call, place)))
            return deny_path(call, MAY_WRITE, place->path, verdict);
        if (verdict.allowed && verdict.rule->direct && !in_scratch(verdict))
            return -EACCES;
        long error = check_other_names(call, place->object, place->path, MAY_WRITE);
        if (error || (error = keep_changed(call, place, place->object, change)))
            return error;
    }
    return still_waiting(call) ? 0 : -ESRCH;
}

static long find_writable(struct call *call, const struct file_request *r, struct place *place)
{
    long error = locate_request(call, r, place);
    return error ? error : prepare_change(call, place, CHANGE_METADATA);
}

static bool is_barred_memfd(const struct call *call, const struct place *place)
{
    return place->in_memory && S_ISREG(place->st.stx_mode) &&
           call->plan->calls[CALLS_MEMFD].action != CALL_PASS;
}

/* Before Linux 6.6 it takes a slow lookup in /proc. */
static long change_mode(struct call *call, int object, mode_t mode)
{
    if (syscall(CALL_fchmodat2, object, "", mode, AT_EMPTY_PATH) == 0)
        return 0;
    return result_of(chmod(own_link(call, object), mode));
}

long guard_chmod(struct call *call, const struct file_request *r)
{
    struct place place;
    mode_t mode = (mode_t)*r->rest;
    long error = locate_request(call, r, &place);
    if (error)
        return error;
    if (probes_file_modes(call, &place, mode) &&
        other_names_allow(call, place.object, place.path, MAY_READ))
        error = keep_changed(call, &place, place.object, CHANGE_METADATA);
    else
        error = prepare_change(call, &place, CHANGE_METADATA);
    if (error)
        return error;
    if (S_ISLNK(place.st.stx_mode))
        return -EOPNOTSUPP;
    if (mode & (S_ISUID | S_ISGID) && !S_ISDIR(place.st.stx_mode) &&
        !caller_waives(call, CLASS_PRIVILEGE))
        return deny(call, EPERM, OP_SYSCALL, call_name(call), class_info[CLASS_PRIVILEGE].name);
    if (mode & (S_IXUSR | S_IXGRP | S_IXOTH) && is_barred_memfd(call, &place))
        return deny(call, EPERM, OP_SYSCALL, call_name(call), "process.exec");
    return change_mode(call, place.object, mode);
}

long guard_chown(struct call *call, const struct file_request *r)
{
    struct place place;
    long result = find_writable(call, r, &place);
    if (result)
        return result;
    result =
        result_of(fchownat(place.object, "", (uid_t)r->rest[0], (gid_t)r->rest[1], AT_EMPTY_PATH));
    return result == -EINVAL ? -EPERM : result; /* an id that our user namespace lacks */
}

/* Whoever holds a file open for writing decides its times anyway, unless it was inherited. Returns
 * a copy of the request's descriptor if it is such a one, else -1. What an inner run has inherited
 * is known only by its own word. */
static int borrow_if_writable(struct call *call, const struct file_request *r)
{
    if (r->path || r->flags || call->inner || !(call->plan->facts->features & HAS_GETFD))
        return -1;
    int fd = (int)borrow(call, r->dir), flags = fcntl(fd, F_GETFL);
    bool writable = (flags & O_ACCMODE) == O_WRONLY || (flags & O_ACCMODE) == O_RDWR;
    struct statx st;
    if (!writable || examine(fd, "", &st) || !S_ISREG(st.stx_mode))
        return -1;
    EACH (file, call->plan->facts->inherited)
        if (file->node.device == makedev(st.stx_dev_major, st.stx_dev_minor) &&
            file->node.inode == st.stx_ino)
            return -1;
    return fd;
}

/* `times` is NULL for the present. */
static long set_times(struct call *call, const struct file_request *r, const struct timespec *times)
{
    struct place place = {0};
    int fd = borrow_if_writable(call, r);
    if (fd >= 0)
        return result_of(futimens(fd, times));
    long error = find_writable(call, r, &place);
    /* Whoever may write a device may touch it: `touch /dev/null` is common in scripts. */
    bool touches = !times || (times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW);
    if (error == -EACCES && touches && place.exists && S_ISCHR(place.st.stx_mode) &&
        judge_place(call, MAY_WRITE, &place).allowed)
        return 0;
    return error ? error : result_of(utimensat(place.object, "", times, AT_EMPTY_PATH));
}

long guard_utimensat(struct call *call, const struct file_request *r)
{
    struct timespec times[2];
    if (!*r->rest)
        return set_times(call, r, NULL);
    long error = read_bytes(call, *r->rest, times, sizeof times);
    if (error || (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT))
        return error;
    return set_times(call, r, times);
}

long guard_utimes(struct call *call, const struct file_request *r)
{
    struct timeval given[2];
    struct timespec times[2];
    if (!*r->rest)
        return set_times(call, r, NULL);
    long error = read_bytes(call, *r->rest, given, sizeof given);
    if (error)
        return error;
    for (int i = 0; i < 2; i++) {
        if (given[i].tv_usec < 0 || given[i].tv_usec >= 1000000)
            return -EINVAL;
        TIMEVAL_TO_TIMESPEC(&given[i], &times[i]);
    }
    return set_times(call, r, times);
}

long guard_utime(struct call *call, const struct file_request *r)
{
    struct utimbuf given;
    if (!*r->rest)
        return set_times(call, r, NULL);
    long error = read_bytes(call, *r->rest, &given, sizeof given);
    return error ? error
                 : set_times(call, r, (struct timespec[]){{given.actime, 0}, {given.modtime, 0}});
}

static long read_attribute_name(struct call *call, const struct file_request *r, const char **name)
{
    long error = read_text(call, *r->rest, name);
    if (error == -ENAMETOOLONG || (!error && (!**name || strlen(*name) > XATTR_NAME_MAX)))
        return -ERANGE;
    return error;
}

/* On T1 we hold CAP_SYS_ADMIN, which must not count for the caller. */
static long find_attribute(struct call *call, const struct file_request *r, const char *name,
                           struct place *place)
{
    long error = find_writable(call, r, place);
    if (error)
        return error;
    return after(name, "security.") || after(name, "trusted.") || is_barred_memfd(call, place)
               ? -EPERM
               : 0;
}

/* setxattrat's struct xattr_args. */
struct attribute_value {
    uint64_t address;
    uint32_t size, flags;
};

static long set_attribute(struct call *call, const struct file_request *r,
                          struct attribute_value given)
{
    const char *name;
    if (given.flags & ~(uint32_t)(XATTR_CREATE | XATTR_REPLACE))
        return -EINVAL;
    long error = read_attribute_name(call, r, &name);
    if (error || given.size > XATTR_SIZE_MAX)
        return error ? error : -E2BIG;
    void *value = alloc(&call->cx, given.size, 1);
    struct place place;
    if ((given.size && (error = read_bytes(call, given.address, value, given.size))) ||
        (error = find_attribute(call, r, name, &place)))
        return error;
    return result_of(
        setxattr(own_link(call, place.object), name, value, given.size, (int)given.flags));
}

long guard_setxattr(struct call *call, const struct file_request *r)
{
    uint32_t size = r->rest[2] > UINT32_MAX ? UINT32_MAX : (uint32_t)r->rest[2];
    return set_attribute(call, r, (struct attribute_value){r->rest[1], size, (uint32_t)r->rest[3]});
}

long guard_setxattrat(struct call *call, const struct file_request *r)
{
    struct attribute_value given;
    long error = read_struct(call, r->rest[1], r->rest[2], &given, sizeof given);
    /* Unlike removexattrat, it takes AT_FDCWD as a descriptor. */
    struct file_request named = *r;
    if (!r->path && !r->flags && r->dir == AT_FDCWD)
        named.path = ".";
    return error ? error : set_attribute(call, &named, given);
}

long guard_removexattr(struct call *call, const struct file_request *r)
{
    struct place place;
    const char *name;
    long error = read_attribute_name(call, r, &name);
    if (error || (error = find_attribute(call, r, name, &place)))
        return error;
    return result_of(removexattr(own_link(call, place.object), name));
}

long guard_truncate(struct call *call, const struct file_request *r)
{
    struct place place;
    off_t length = (off_t)*r->rest;
    long error = length < 0 ? -EINVAL : locate_request(call, r, &place);
    if (error)
        return error;
    if (!S_ISREG(place.st.stx_mode))
        return S_ISDIR(place.st.stx_mode) ? -EISDIR : -EINVAL;
    /* Landlock has a rule of its own for a file that was inherited. */
    if (place.by_descriptor && !place.in_memory && !judge_place(call, MAY_WRITE, &place).allowed)
        return CONTINUE;
    if ((error = prepare_change(call, &place, CHANGE_BYTES)))
        return error;

    struct rlimit limit;
    const char *link = own_link(call, place.object);
    if (prlimit(call->thread, RLIMIT_FSIZE, NULL, &limit) < 0)
        return -errno;
    if ((uint64_t)length <= place.st.stx_size || (rlim_t)length <= limit.rlim_cur)
        return result_of(truncate(link, length));
    if (access(link, W_OK) < 0)
        return -errno;
    signal_member(call->warden, caller_process(call), SIGXFSZ);
    return -EFBIG;
}
