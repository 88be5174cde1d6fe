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

static struct acquaintance *acquaintance(const struct call *call)
{
    struct acquaintance *known = call->known;
    if (known && known->thread != call->thread) {
        fd_close(&known->status);
        fd_close(&known->pidfd);
        known->thread = call->thread;
    }
    return known;
}

static const char *read_status(struct call *call)
{
    enum { USUAL_BYTES = 2048 };
    struct acquaintance *known = acquaintance(call);
    char *text = alloc(&call->cx, USUAL_BYTES + 1, 1);
    ssize_t got = known && known->status >= 0 ? pread(known->status, text, USUAL_BYTES, 0) : -1;
    if (got > 0 && got < USUAL_BYTES)
        return text;
    OWNED int fd = open(format(&call->cx, "%d/status", call->thread), O_RDONLY | O_CLOEXEC);
    text = fd < 0 ? NULL : fd_read_all(&call->cx, fd, SIZE_MAX, NULL);
    if (known) {
        fd_close(&known->status);
        known->status = fd_take(&fd);
    }
    return text;
}

/* ULLONG_MAX if it cannot be read. The kernel escapes line ends in the process's name. */
unsigned long long status_field(struct call *call, const char *name, int base)
{
    struct ctx *cx = &call->cx;
    if (!call->status)
        call->status = read_status(call);
    const char *label = format(cx, "\n%s:", name);
    const char *line = call->status ? strstr(call->status, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, base) : ULLONG_MAX;
}

long borrow(struct call *call, int fd)
{
    enum { PIDFD_OF_THREAD = O_EXCL };
    struct acquaintance *known = acquaintance(call);
    long copy = syscall(SYS_pidfd_getfd, known->pidfd, fd, 0);
    if (copy < 0) {
        fd_close(&known->pidfd);
        known->pidfd = (int)syscall(SYS_pidfd_open, call->thread, PIDFD_OF_THREAD);
        pid_t process = call->thread;
        if (known->pidfd < 0) /* before Linux 6.9 */
            known->pidfd = open_pidfd(process = (pid_t)status_field(call, "Tgid", 10));
        if (!still_waiting(call)) {
            fd_close(&known->pidfd);
            return -ESRCH;
        }
        copy = syscall(SYS_pidfd_getfd, known->pidfd, fd, 0);
        if (process != call->thread) /* it would outlive the thread */
            fd_close(&known->pidfd);
    }
    return result_of(copy < 0 ? copy : hold(call, (int)copy));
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
        .id = call->id,
        .flags = fd == call->gift && call->gift_is_inert ? SECCOMP_ADDFD_FLAG_SEND : 0,
        .srcfd = (unsigned)fd,
        .newfd_flags = closes_on_exec ? O_CLOEXEC : 0};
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
