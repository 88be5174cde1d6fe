/* procfs judges an open by who makes it, and we may do more than the run: read our own memory, and
 * on T1 use capabilities. So every entry that we open is a member's, and what the kernel would ask
 * of the caller is asked here. */
#include "cage-warden/files/proc.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/missing.h"
#include "cage-warden/files/proc_listing.h"
#include "cage-warden/inner/runs.h"
#include "cage-warden/process/restart.h"
#include "cage-warden/process/signals.h"
#include "cage-warden/processors.h"
#include "cage-warden/watch.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>

/* Files that procfs opens for everybody. */
static const char *const public_files[] = {"cgroup", "cmdline",   "comm",          "limits",
                                           "stat",   "statm",     "status",        "children",
                                           "wchan",  "oom_score", "oom_score_adj", NULL};

/* Writing these changes only the process that they belong to. */
static const char *const writable_files[] = {"mem", "comm", "oom_score_adj", "coredump_filter",
                                             NULL};

struct entry_file {
    pid_t pid;
    const char *rest; /* the path inside the process's entry */
    const char *name;
};

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && !streq(name, *names))
        names++;
    return *names;
}

static bool is_thread_of(struct call *call, pid_t thread, pid_t process)
{
    return access(format(&call->cx, "%d/task/%d", process, thread), F_OK) == 0;
}

static bool is_traced_by_caller(struct call *call, pid_t pid)
{
    const char *status =
        file_read_all(&call->cx, AT_FDCWD, format(&call->cx, "%d/status", pid), SIZE_MAX);
    const char *line = status ? strstr(status, "\nTracerPid:") : NULL;
    return line && is_thread_of(call, (pid_t)strtol(strchr(line, ':') + 1, NULL, 10), call->thread);
}

/* The files of a process that is not dumpable belong to root. */
static bool is_dumpable(struct call *call, pid_t pid)
{
    struct statx st;
    return !examine(AT_FDCWD, format(&call->cx, "%d/mem", pid), &st) &&
           st.stx_uid == call->plan->facts->uid;
}

static bool yama_limits_tracing(struct call *call)
{
    const char *scope = file_read_all(&call->cx, AT_FDCWD, "sys/kernel/yama/ptrace_scope", 16);
    return scope ? *scope != '0' : errno != ENOENT;
}

static bool passes_ptrace_check(struct call *call, const struct entry_file *file)
{
    if (is_thread_of(call, file->pid, call->thread))
        return true;
    if (!is_dumpable(call, file->pid))
        return false;
    if (streq(file->name, "mem") && yama_limits_tracing(call))
        return is_traced_by_caller(call, file->pid);
    return true;
}

static bool is_public(const struct place *place, const struct entry_file *file)
{
    if (S_ISDIR(place->st.stx_mode))
        return streq(file->name, "task") || strspn(file->name, "0123456789");
    return is_one_of(file->name, public_files);
}

static bool may_write(const struct call *call, const struct entry_file *file)
{
    if (streq(file->name, "mem") && call->plan->policy->map_exec == MAP_GRANTED)
        return false;
    return is_one_of(file->name, writable_files);
}

static bool shows_outsiders(const struct call *call)
{
    return !call->inner && rules_waive(&call->plan->rules, CLASS_PROCESS_ACCESS, "/proc");
}

/* It stands for one process, and leads to nothing once that has gone. So if a file in it opens
 * after the tag was read by pid, the tag was that process's. */
static int open_entry(struct call *call, pid_t pid, bool writes)
{
    const char *path = format(&call->cx, "/proc/%d", pid);
    if (writes && call->plan->t1)
        return open_direct(call->warden->run.writable_proc, path_name(path), O_PATH, 0);
    return open_direct(AT_FDCWD, path, O_PATH, 0);
}

static long hand_over_file(struct call *call, int entry, const struct entry_file *file, int flags)
{
    int passed = flags & (O_ACCMODE | O_APPEND | O_NONBLOCK | O_DIRECTORY | O_NOFOLLOW);
    unpin();
    int fd = hold(call, open_resolving(entry, file->rest, passed, 0,
                                       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV));
    return fd < 0 ? -errno : add_descriptor(call, fd, flags & O_CLOEXEC);
}

static long open_in_entry(struct call *call, const struct place *place, int flags)
{
    const char *slash = strchr(place->path + strlen("/proc/"), '/');
    struct entry_file file = {process_of(place->path), slash ? slash + 1 : ".",
                              path_name(place->path)};
    bool writes = flags & O_ACCMODE;
    enum right right = writes ? MAY_WRITE : MAY_READ;
    struct verdict verdict = judge_place(call, right, place);
    if (!verdict.allowed && verdict.rule && verdict.rule->effect == EFFECT_DENY)
        return deny_path(call, right, place->path, verdict);

    int entry = hold(call, open_entry(call, file.pid, writes));
    if (entry < 0)
        return writes ? deny_path(call, right, place->path, verdict) : -errno;
    if (!is_in_callers_run(call, file.pid)) {
        if (!shows_outsiders(call)) {
            deny_path(call, right, place->path, verdict);
            return -ENOENT;
        }
        if (writes)
            return verdict.allowed ? CONTINUE : deny_path(call, right, place->path, verdict);
        if (may_continue(call) || !is_public(place, &file) || is_helper(call, file.pid))
            return CONTINUE;
        return hand_over_file(call, entry, &file, flags);
    }
    if (writes && !may_write(call, &file))
        return verdict.allowed ? CONTINUE : deny_path(call, right, place->path, verdict);
    if (!is_public(place, &file) && !passes_ptrace_check(call, &file))
        return CONTINUE;
    return hand_over_file(call, entry, &file, flags);
}

static long open_listing(struct call *call, int flags)
{
    if (call->plan->t1 || shows_outsiders(call))
        return NOT_IN_PROC;
    if (flags & (O_ACCMODE | O_CREAT | O_TRUNC))
        return NOT_IN_PROC;
    int listing = hold(call, open_proc_listing(call));
    return listing < 0 ? NOT_IN_PROC : add_descriptor(call, listing, flags & O_CLOEXEC);
}

static bool is_on(int fd, long file_system)
{
    struct statfs fs;
    return fstatfs(fd, &fs) == 0 && fs.f_type == file_system;
}

bool is_on_procfs(int fd, const struct statx *st)
{
    return !st->stx_dev_major && is_on(fd, PROC_SUPER_MAGIC);
}

/* It has no path, so only a member's link or descriptor can have led to it. */
static long open_namespace(struct call *call, const struct place *place, int flags)
{
    if (may_continue(call) || flags & (O_ACCMODE | O_CREAT | O_DIRECTORY))
        return NOT_IN_PROC;
    int fd = hold(call, open(own_link(call, place->object), O_RDONLY | O_CLOEXEC));
    return fd < 0 ? -errno : add_descriptor(call, fd, flags & O_CLOEXEC);
}

/* Only the kernel knows whether a descriptor may be opened again for writing, and it would not find
 * the link by the caller's path. */
static long restart_at_link(struct call *call, const struct place *place)
{
    int position = call->data.nr == SYS_openat || call->data.nr == SYS_openat2 ? 1 : 0;
    unlock_trees(call);
    return restart_call(call, (struct new_arguments){position, .path = place->link});
}

long open_in_proc(struct call *call, struct place *place, int flags)
{
    if (place->redirected && place->link && flags & O_ACCMODE &&
        !judge_place(call, MAY_WRITE, place).allowed)
        return restart_at_link(call, place);
    if (!place->path && is_on(place->object, NSFS_MAGIC))
        return open_namespace(call, place, flags);
    if (!place->path || !place->exists)
        return NOT_IN_PROC;
    if (streq(place->path, "/proc") || is_proc_listing(call->plan, place->path))
        return flags & O_PATH ? NOT_IN_PROC : open_listing(call, flags);
    if (!process_of(place->path))
        return NOT_IN_PROC;
    if (flags & O_CREAT && flags & O_EXCL)
        return looks_missing(call, place->path) ? -ENOENT : -EEXIST;
    if (S_ISLNK(place->st.stx_mode) && !(flags & O_PATH) && !looks_missing(call, place->path))
        return NOT_IN_PROC; /* it cannot be opened */
    if (flags & O_PATH && may_continue(call) && !place->redirected)
        return looks_missing(call, place->path) ? -ENOENT : CONTINUE;
    if (flags & O_PATH) /* such a descriptor cannot be handed over */
        flags &= O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    if (place->name && strchr(place->name, '/'))
        flags |= O_DIRECTORY;
    return open_in_entry(call, place, flags);
}
