#include "cage-warden/call.h"

#include "base/text.h"
#include "cage-warden/workers.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

int hold(struct call *call, int fd)
{
    return fd_own(&call->cx, fd);
}

bool call_is_waiting(const struct warden *w, uint64_t id)
{
    return ioctl(w->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}

bool still_waiting(const struct call *call)
{
    return call_is_waiting(call->warden, call->id);
}

void send_answer(const struct warden *w, uint64_t id, long result)
{
    struct seccomp_notif_resp response = {.id = id};
    if (result == CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = (int)result;
    else
        response.val = result;
    ioctl(w->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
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

long peek_at_text(struct call *call, uint64_t address, const char **text)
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
            return 0;
        }
        used += (size_t)got;
    }
    return -ENAMETOOLONG;
}

long read_text(struct call *call, uint64_t address, const char **text)
{
    long error = peek_at_text(call, address, text);
    if (error)
        return error;
    return still_waiting(call) ? 0 : -ESRCH;
}

long read_struct(struct call *call, uint64_t address, uint64_t given, void *bytes, size_t size)
{
    if (given < size)
        return -EINVAL;
    if (given > (uint64_t)getpagesize())
        return -E2BIG;
    char *all = alloc(&call->cx, given, 1);
    long error = read_bytes(call, address, all, given);
    for (size_t i = size; i < given && !error; i++)
        if (all[i])
            error = -E2BIG;
    memcpy(bytes, all, size);
    return error;
}

/* The kernel keeps us from an outsider's memory, but not from our own. */
long write_bytes(struct call *call, uint64_t address, const void *bytes, size_t length)
{
    struct iovec ours = {(void *)bytes, length}, theirs = {(void *)address, length};
    hold_new_ids();
    bool written = still_waiting(call) &&
                   process_vm_writev(call->thread, &ours, 1, &theirs, 1, 0) == (ssize_t)length;
    release_new_ids();
    return written ? 0 : -EFAULT;
}

struct caller unknown_caller(void)
{
    struct caller caller = {
        .status = -1, .pidfd = -1, .name = -1, .descriptors = -1, .home_lock = -1};
    EACH_OF (folder, caller.folders)
        folder->link = -1;
    return caller;
}

static void forget_folder(struct folder_link *folder)
{
    fd_close(&folder->link);
    free(folder->checked_path);
    folder->checked_path = NULL;
}

void forget_caller(struct caller *caller)
{
    fd_close(&caller->status);
    fd_close(&caller->pidfd);
    fd_close(&caller->name);
    fd_close(&caller->descriptors);
    fd_close(&caller->home_lock);
    EACH_OF (folder, caller->folders)
        forget_folder(folder);
    caller->git_root = 0;
}

static const char *read_status(struct call *call)
{
    enum { USUAL_BYTES = 2048 };
    struct caller *caller = call->caller;
    char *text = reserve(&call->cx, USUAL_BYTES + 1, 1);
    ssize_t got = caller->status >= 0 ? pread(caller->status, text, USUAL_BYTES, 0) : -1;
    if (got > 0 && got < USUAL_BYTES) {
        text[got] = '\0';
        return text;
    }
    if (got <= 0)
        caller->git_root = 0;
    fd_close(&caller->status);
    caller->status = open(format(&call->cx, "%d/status", call->thread), O_RDONLY | O_CLOEXEC);
    return caller->status < 0 ? NULL : fd_read_all(&call->cx, caller->status, SIZE_MAX, NULL);
}

/* The kernel escapes line ends in the process's name, so no line can be forged. */
unsigned long long status_field(struct call *call, const char *name, int base)
{
    if (!call->status)
        call->status = read_status(call);
    if (!call->status || !*call->status)
        return ULLONG_MAX;
    size_t length = strlen(name);
    for (const char *at = call->status; (at = strstr(at + 1, name));)
        if (at[-1] == '\n' && at[length] == ':')
            return strtoull(at + length + 1, NULL, base);
    return ULLONG_MAX;
}

pid_t caller_process(struct call *call)
{
    return (pid_t)status_field(call, "Tgid", 10);
}

/* The status is slow to read. The folder of threads has two links, and one for each thread. */
bool has_one_thread(struct call *call)
{
    if (call->status)
        return status_field(call, "Threads", 10) == 1;
    struct stat threads;
    return stat(format(&call->cx, "%d/task", call->thread), &threads) == 0 && threads.st_nlink == 3;
}

const char *caller_name(struct call *call)
{
    struct caller *caller = call->caller;
    const char *known = call->status ? after(call->status, "Name:\t") : NULL;
    if (known)
        return substring(&call->cx, known, strcspn(known, "\n"));
    char name[sizeof "fifteen letters\n"];
    ssize_t got = pread(caller->name, name, sizeof name, 0);
    if (got <= 0) {
        fd_close(&caller->name);
        caller->git_root = 0;
        caller->name = open(format(&call->cx, "%d/comm", call->thread), O_RDONLY | O_CLOEXEC);
        got = pread(caller->name, name, sizeof name, 0);
    }
    return got > 0 ? substring(&call->cx, name, (size_t)got - 1) : "";
}

const char *callers_link(struct call *call, int fd)
{
    if (fd == AT_FDCWD)
        return format(&call->cx, "%d/cwd", call->thread);
    return format(&call->cx, "%d/fd/%d", call->thread, fd);
}

size_t most_descriptors(void)
{
    static atomic_size_t most;
    struct rlimit limit;
    if (!most && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        most = limit.rlim_cur;
    return most;
}

/* Each receiver keeps links for each of its recent callers, some hundreds in all. */
bool has_ample_descriptors(void)
{
    enum { AMPLE_DESCRIPTORS = 4096 };
    return most_descriptors() >= AMPLE_DESCRIPTORS;
}

/* Each name of a path in procfs is slow to look up, so the link itself is kept. Its target is not:
 * at each reading, the kernel names what the number stands for then. */
ssize_t name_callers_folder(struct call *call, int dir, char path[PATH_MAX])
{
    struct folder_link *folder = kept_folder(call, dir);
    if (folder->link >= 0 && folder->number == dir) {
        ssize_t length = readlinkat(folder->link, "", path, PATH_MAX);
        if (length >= 0)
            return length;
    }
    if (!has_ample_descriptors())
        return readlink(callers_link(call, dir), path, PATH_MAX);
    forget_folder(folder);
    folder->number = dir;
    folder->link = open(callers_link(call, dir), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return readlinkat(folder->link, "", path, PATH_MAX);
}

long borrow(struct call *call, int fd)
{
    enum { PIDFD_OF_THREAD = O_EXCL };
    struct caller *caller = call->caller;
    long copy = syscall(SYS_pidfd_getfd, caller->pidfd, fd, 0);
    if (copy >= 0)
        return hold(call, (int)copy);

    fd_close(&caller->pidfd);
    int pidfd = caller->pidfd = (int)syscall(SYS_pidfd_open, call->thread, PIDFD_OF_THREAD);
    /* Before Linux 6.9 only a process has a pidfd. That would outlive the thread, so is not kept.
     */
    if (pidfd < 0)
        pidfd = hold(call, open_pidfd(caller_process(call)));
    if (!still_waiting(call)) {
        fd_close(&caller->pidfd);
        return -ESRCH;
    }
    return result_of(hold(call, (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0)));
}

/* From Linux 6.2 that is the size of their folder. 0 if it is not known. */
static unsigned long long count_descriptors(struct call *call)
{
    struct caller *caller = call->caller;
    struct stat st;
    if (caller->descriptors >= 0 && fstat(caller->descriptors, &st) == 0)
        return (unsigned long long)st.st_size;
    fd_close(&caller->descriptors);
    caller->descriptors = open(format(&call->cx, "%d/fd", call->thread), O_PATH | O_CLOEXEC);
    return fstat(caller->descriptors, &st) == 0 ? (unsigned long long)st.st_size : 0;
}

/* The numbers from the table's present size on are free. That size is not worth reading the
 * caller's status for, as the highest number is most often free too. */
bool has_free_descriptors(struct call *call, unsigned count)
{
    struct rlimit limit;
    unsigned long long size = call->status ? status_field(call, "FDSize", 10) : ULLONG_MAX;
    if (prlimit(call->thread, RLIMIT_NOFILE, NULL, &limit) < 0)
        return true; /* add_descriptor will tell */
    unsigned long long used = size < limit.rlim_cur ? 0 : count_descriptors(call);
    if (used && used + count <= limit.rlim_cur)
        return true;
    unsigned long long fd = size < limit.rlim_cur ? size : limit.rlim_cur;
    unsigned long long found = limit.rlim_cur - fd;
    while (found < count && fd--) {
        CTX(cx);
        struct stat link;
        if (lstat(format(&cx, "%d/fd/%llu", call->thread, fd), &link) < 0)
            found++;
    }
    return found >= count;
}

static long copy_to_caller(const struct call *call, int fd, bool closes_on_exec, unsigned flags,
                           int number)
{
    struct seccomp_notif_addfd request = {.id = call->id,
                                          .flags = flags,
                                          .srcfd = (unsigned)fd,
                                          .newfd = (unsigned)number,
                                          .newfd_flags = closes_on_exec ? O_CLOEXEC : 0};
    return result_of(ioctl(call->warden->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
}

/* Not with SECCOMP_ADDFD_FLAG_SEND: the caller would resume while we still hold the file, which
 * keeps its locks alive after the caller's close, and keeps it from being executed. */
long add_descriptor(const struct call *call, int fd, bool closes_on_exec)
{
    return copy_to_caller(call, fd, closes_on_exec, 0, 0);
}

long add_descriptor_as(const struct call *call, int fd, bool closes_on_exec, int number)
{
    return copy_to_caller(call, fd, closes_on_exec, SECCOMP_ADDFD_FLAG_SETFD, number);
}

long answer_with_descriptor(const struct call *call, int fd, bool closes_on_exec)
{
    long result = copy_to_caller(call, fd, closes_on_exec, SECCOMP_ADDFD_FLAG_SEND, 0);
    return result < 0 ? result : ANSWERED_LATER;
}

const char *own_link(struct call *call, int fd)
{
    return format(&call->cx, "self/fd/%d", fd);
}
