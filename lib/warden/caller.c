/* Reading from, and giving to, the thread that made a call. */
#include "warden/internal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

static void release(void *fd)
{
    fd_close(fd);
}

int hold(struct call *call, int fd)
{
    if (fd >= 0) {
        int *owner = alloc(&call->cx, 1, sizeof *owner);
        *owner = fd;
        own(&call->cx, owner, release);
    }
    return fd;
}

/* While it waits, its id has not gone to another process: what we read by that id was its own. */
bool still_waiting(const struct call *call)
{
    return ioctl(call->warden->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

static ssize_t copy_in(const struct call *call, uint64_t address, void *bytes, size_t length)
{
    struct iovec ours = {bytes, length}, theirs = {(void *)address, length};
    return process_vm_readv(call->thread, &ours, 1, &theirs, 1, 0);
}

long read_bytes(struct call *call, uint64_t address, void *bytes, size_t length)
{
    return copy_in(call, address, bytes, length) == (ssize_t)length && still_waiting(call)
               ? 0
               : -EFAULT;
}

long read_text(struct call *call, uint64_t address, const char **text)
{
    enum { STEP = 256 }; /* divides every page size, and holds most paths */
    char bytes[PATH_MAX];
    for (size_t used = 0; used < sizeof bytes;) {
        size_t wanted = used ? sizeof bytes - used : STEP;
        ssize_t got = copy_in(call, address + used, bytes + used, wanted);
        if (got <= 0)
            return -EFAULT;
        const char *end = memchr(bytes + used, '\0', (size_t)got);
        if (end) {
            *text = substring(&call->cx, bytes, (size_t)(end - bytes));
            return still_waiting(call) ? 0 : -ESRCH;
        }
        used += (size_t)got;
    }
    return -ENAMETOOLONG;
}

long write_bytes(struct call *call, uint64_t address, const void *bytes, size_t length)
{
    struct iovec ours = {(void *)bytes, length}, theirs = {(void *)address, length};
    return still_waiting(call) &&
                   process_vm_writev(call->thread, &ours, 1, &theirs, 1, 0) == (ssize_t)length
               ? 0
               : -EFAULT;
}

/* ULLONG_MAX if it cannot be read. The kernel escapes line ends in the process's name. */
unsigned long long status_field(struct call *call, const char *name, int base)
{
    struct ctx *cx = &call->cx;
    if (!call->status)
        call->status = file_read_all(cx, AT_FDCWD, format(cx, "%d/status", call->thread), 1 << 20);
    const char *label = format(cx, "\n%s:", name);
    const char *line = call->status ? strstr(call->status, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, base) : ULLONG_MAX;
}

/* Set, not applied to the mode, because a folder's default ACL overrides it. */
long adopt_umask(struct call *call)
{
    unsigned long long mask = status_field(call, "Umask", 8);
    if (mask > ACCESSPERMS)
        return -ESRCH;
    umask((mode_t)mask);
    return 0;
}

long add_descriptor(const struct call *call, int fd, bool closes_on_exec)
{
    struct seccomp_notif_addfd request = {
        .id = call->id, .srcfd = (unsigned)fd, .newfd_flags = closes_on_exec ? O_CLOEXEC : 0};
    return result_of(ioctl(call->warden->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
}

long give(struct call *call, int fd, bool closes_on_exec)
{
    call->gift = fd;
    call->gift_closes_on_exec = closes_on_exec;
    return result_of(fd);
}

const char *own_link(struct call *call, int fd)
{
    return format(&call->cx, "self/fd/%d", fd);
}
