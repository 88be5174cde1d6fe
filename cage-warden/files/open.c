/* Opening a file for the caller. */
#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/copies.h"
#include "cage-warden/files/download_copies.h"
#include "cage-warden/files/guards.h"
#include "cage-warden/files/home.h"
#include "cage-warden/files/kernel_changes.h"
#include "cage-warden/files/missing.h"
#include "cage-warden/files/other_names.h"
#include "cage-warden/files/plain_trees.h"
#include "cage-warden/files/proc.h"
#include "cage-warden/files/quick.h"
#include "cage-warden/files/reads.h"
#include "cage-warden/files/terminals.h"
#include "cage-warden/files/undo.h"
#include "cage-warden/files/way_listing.h"
#include "cage-warden/git/admit.h"
#include "cage-warden/git/changes.h"
#include "cage-warden/git/commands.h"
#include "cage-warden/git/drafts.h"
#include "cage-warden/inner/runs.h"
#include "cage-warden/inner/verdicts.h"
#include "cage-warden/processors.h"
#include "cage-warden/watch.h"
#include "cage-warden/workers.h"

#include <linux/magic.h>
#include <linux/major.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

/* open ignores flags that it does not know, and openat2 refuses them. */
#define PASSED_FLAGS                                                                               \
    (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC | O_DSYNC |           \
     O_DIRECT | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_TMPFILE)
#define KNOWN_FLAGS                                                                                \
    (PASSED_FLAGS | O_CLOEXEC | O_NOCTTY | O_ASYNC | O_PATH | KERNEL_O_LARGEFILE |                 \
     KERNEL_O_EMPTYPATH)
#define KNOWN_RESOLVE                                                                              \
    (RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH |             \
     RESOLVE_IN_ROOT | RESOLVE_CACHED)

struct opening {
    struct place place;
    int flags;
    mode_t mode;
};

static bool has_all(int flags, int wanted)
{
    return (flags & wanted) == wanted;
}

static bool writes(int flags)
{
    return flags & (O_ACCMODE | O_TRUNC);
}

static long open_place(struct call *call, const struct place *place, int flags, mode_t mode)
{
    flags = (flags & PASSED_FLAGS) | O_NOCTTY | O_CLOEXEC;
    if (!still_waiting(call))
        return -ESRCH;
    if (place->folder >= 0)
        return result_of(hold(call, open_direct(place->folder, place->name, flags, mode)));
    if (flags & O_NOFOLLOW && S_ISDIR(place->st.stx_mode)) /* F_GETFL shows that flag */
        return result_of(hold(call, open_direct(place->object, ".", flags, mode)));
    return result_of(hold(call, open(own_link(call, place->object), flags & ~O_NOFOLLOW, mode)));
}

static long hand_over(struct call *call, const struct opening *o, long fd)
{
    return fd < 0 ? fd : add_descriptor_nearby(call, (int)fd, o->flags & O_CLOEXEC);
}

/* The original is kept by the descriptor, since the name may stand for another file by now. */
static long open_and_keep(struct call *call, const struct opening *o, int flags)
{
    long fd = open_place(call, &o->place, flags, 0);
    if (fd < 0)
        return fd;
    long error =
        check_other_names(call, (int)fd, o->place.path, writes(o->flags) ? MAY_WRITE : MAY_READ);
    if (!error && writes(o->flags))
        error = keep_changed(call, &o->place, (int)fd, CHANGE_BYTES);
    return error ? error : fd;
}

static long create_file(struct call *call, const struct opening *o)
{
    const struct place *place = &o->place;
    struct verdict verdict = caller_may_change(call, CHANGE_PLACE_FILE, place->path);
    if (!verdict.allowed && takes_draft(call, place))
        return open_draft(call, place, o->flags, o->mode);
    if (!verdict.allowed && !may_make_sample(call, place))
        return path_below(place->path, "/proc") ? -ENOENT : deny_entry(call, place->path, verdict);
    if (kernel_may_add_at(call, place)) {
        call->miss = (struct miss){0}; /* no denial lies behind it */
        return CONTINUE;
    }
    long error = admit_name(call, place, CHANGE_PLACE_FILE);
    long mode = error ? error : creation_mode(call, place->folder, o->mode);
    if (mode < 0)
        return mode;
    if (!has_free_descriptors(call, 1))
        return -EMFILE;

    LOCKED lock = lock_folder(call, place->folder);
    error = keep_absence(call, place);
    long fd = error ? error : open_place(call, place, o->flags | O_EXCL, (mode_t)mode);
    if (fd < 0)
        return fd == -EEXIST && !(o->flags & O_EXCL) ? LOOK_AGAIN : fd;
    /* Meanwhile the caller may have been killed, or another thread taken its last descriptor. */
    long result = hand_over(call, o, fd);
    if (result < 0)
        take_back_entry(call, place, 0);
    return result;
}

static long create_unnamed_file(struct call *call, struct opening *o)
{
    struct place *place = &o->place;
    if (!place->path)
        return -EACCES;
    const char *path = path_join(&call->cx, place->path, "#");
    struct verdict verdict = caller_may(call, MAY_WRITE, path);
    if (!verdict.allowed || verdict.rule->direct)
        return deny_entry(call, path, verdict);
    long error = open_object(call, place);
    long mode = error ? error : creation_mode(call, place->object, o->mode);
    return mode < 0 ? mode : hand_over(call, o, open_place(call, place, o->flags, (mode_t)mode));
}

/* The file is emptied only once the caller has its descriptor, which is the last step to fail. */
static long open_and_truncate(struct call *call, const struct opening *o, int flags)
{
    long fd = open_and_keep(call, o, flags & ~O_TRUNC), writable = fd;
    if (fd >= 0 && !(flags & O_ACCMODE))
        writable = result_of(hold(call, open(own_link(call, (int)fd), O_WRONLY | O_CLOEXEC)));
    long result = writable < 0 ? writable : hand_over(call, o, fd);
    return result >= 0 && ftruncate((int)writable, 0) < 0 ? -errno : result;
}

/* For what O_TRUNC does not empty. Should a file have taken its name, that is judged anew. */
static long open_untruncated(struct call *call, const struct opening *o, int flags)
{
    const struct place *place = &o->place;
    mode_t mode = place->st.stx_mode;
    if (S_ISREG(mode) || S_ISDIR(mode) || place->folder < 0)
        return open_and_keep(call, o, flags);
    struct statx st;
    /* The flag still asks for the right to write. */
    if (flags & O_TRUNC && faccessat(place->folder, place->name, W_OK, 0) < 0 && errno == EACCES)
        return -EACCES;
    long fd = open_and_keep(call, o, flags & ~O_TRUNC);
    return fd >= 0 && !examine((int)fd, "", &st) && S_ISREG(st.stx_mode) ? LOOK_AGAIN : fd;
}

static long open_fifo(struct call *call, const void *opening)
{
    const struct opening *o = opening;
    return open_untruncated(call, o, o->flags & ~O_CREAT);
}

static long open_existing(struct call *call, const struct opening *o)
{
    const struct statx *st = &o->place.st;
    /* With O_CREAT, the kernel refuses a stranger's file in a shared folder (fs.protected_regular).
     * Otherwise the flag goes, or a file that has just been removed would be made unjudged. */
    int flags = o->flags & ~O_CREAT;
    if (flags != o->flags && st->stx_uid != call->plan->facts->uid && o->place.path &&
        caller_may_change(call, CHANGE_PLACE_FILE, o->place.path).allowed)
        flags = o->flags;
    if (S_ISFIFO(st->stx_mode)) {
        if (!has_free_descriptors(call, 1))
            return -EMFILE;
        if (!(flags & O_NONBLOCK) && (flags & O_ACCMODE) != O_RDWR) {
            unlock_trees(call);
            if (!expect_delay(call))
                return -ENOMEM;
            return hand_over(call, o, wait_interruptibly(call, open_fifo, o));
        }
    }
    if (S_ISREG(st->stx_mode) && flags & O_TRUNC && !(st->stx_attributes & STATX_ATTR_APPEND))
        return open_and_truncate(call, o, flags);
    long fd = open_untruncated(call, o, flags);
    if (fd >= 0 && S_ISREG(st->stx_mode) && call->pattern->group == CALLS_READ && !writes(flags))
        return hand_over_for_reading(call, (int)fd, flags & O_CLOEXEC);
    return hand_over(call, o, fd);
}

/* procfs judges by who opens, and gives us our own memory. So of its files we open only the run's
 * entries, and what belongs to no process. */
static bool is_foreign_process_file(const struct call *call, const struct place *place)
{
    pid_t pid = process_of(place->path);
    if (pid)
        return !is_in_callers_run(call, pid);
    struct statfs fs;
    return !place->st.stx_dev_major && !place->st.stx_size && !path_within(place->path, "/proc") &&
           (fstatfs(place->folder >= 0 ? place->folder : place->object, &fs) < 0 ||
            fs.f_type == PROC_SUPER_MAGIC);
}

/* Landlock lets the run open again what it has inherited, and does not look at what is in memory.
 */
static bool may_reopen_to_read(const struct call *call, const struct place *place)
{
    EACH (file, call->plan->facts->inherited)
        if (file->readable && file->node.type != NODE_FOLDER &&
            file->node.inode == place->st.stx_ino &&
            file->node.device == makedev(place->st.stx_dev_major, place->st.stx_dev_minor))
            return true;
    return place->in_memory;
}

/* A folder that holds something hidden is granted entry by entry, as it was at the start, and can
 * be listed. Beside the grants, the run reads its own processes' entries, and on T1 lists the
 * folders that lead to its grants. */
static bool may_read(const struct call *call, const struct place *place, struct verdict verdict)
{
    const struct plan *plan = call->plan;
    if (!place->path)
        return false;
    if (process_of(place->path) && !is_foreign_process_file(call, place))
        return true;
    bool is_hidden = !verdict.allowed && verdict.rule;
    if (S_ISDIR(place->st.stx_mode) && !is_hidden &&
        (plan->t1 || strings_have(&plan->split, place->path)))
        return true;
    return verdict.allowed && grant_to_read(plan, place->path);
}

/* The errors that come before any question of permission. */
static long check_type(const struct opening *o)
{
    mode_t type = o->place.st.stx_mode;
    if (has_all(o->flags, O_CREAT | O_EXCL))
        return -EEXIST;
    if (!S_ISDIR(type) && (o->flags & O_DIRECTORY || (o->place.name && strchr(o->place.name, '/'))))
        return -ENOTDIR;
    if (S_ISLNK(type))
        return o->flags & O_PATH ? 0 : -ELOOP;
    bool changes = o->flags & O_CREAT || writes(o->flags);
    return S_ISDIR(type) && changes && !has_all(o->flags, O_TMPFILE) ? -EISDIR : 0;
}

/* An O_PATH descriptor cannot be handed over. One for reading serves in its place. */
static long open_in_place_of_path(struct call *call, const struct opening *o, bool readable)
{
    mode_t type = o->place.st.stx_mode;
    if (!readable || !(S_ISDIR(type) || S_ISREG(type)) || is_foreign_process_file(call, &o->place))
        return CONTINUE;
    long result = open_existing(call, o);
    return result == -EACCES ? CONTINUE : result;
}

/* The kernel would come to the same file, and would grant no more than we do. */
static bool may_leave_to_kernel(const struct call *call, const struct place *place)
{
    return may_continue(call) && !place->redirected;
}

static bool is_device(const struct place *place)
{
    return S_ISCHR(place->st.stx_mode) || S_ISBLK(place->st.stx_mode);
}

/* Landlock has rules of its own for inherited descriptors. */
static long open_denied(struct call *call, struct opening *o, enum right right,
                        struct verdict verdict)
{
    struct place *place = &o->place;
    bool is_reopened = right == MAY_READ && may_reopen_to_read(call, place);
    if (is_reopened && !may_leave_to_kernel(call, place)) {
        long error = open_object(call, place);
        place->folder = -1;
        return error || !may_reopen_to_read(call, place) ? LOOK_AGAIN : open_existing(call, o);
    }
    int listing = right == MAY_READ ? open_way_listing(call, place) : -1;
    if (listing >= 0)
        return hand_over(call, o, hold(call, listing));
    if (is_reopened || place->by_descriptor)
        return CONTINUE;
    if (o->flags & O_TRUNC && takes_draft(call, place))
        return open_draft(call, place, o->flags, o->mode);
    long error = deny_path(call, right, place->path, verdict);
    if (is_device(place) && right == MAY_WRITE && may_continue(call))
        return CONTINUE;
    return right == MAY_READ && looks_missing(call, place->path) ? -ENOENT : error;
}

/* Landlock's rule for a single file ends when that is replaced, and it has none for a split folder.
 * Only the kernel knows a ruleset that the run has made. */
static bool kernel_decides_reading(const struct call *call, const struct place *place)
{
    if (call->warden->run_uses_landlock)
        return true;
    const struct grant *grant = grant_to_read(call->plan, place->path);
    return grant && grant->type == NODE_FOLDER;
}

/* Landlock has rules of its own for devices and for the kernel's files, so those are left to it
 * wherever the call may continue. */
static long open_found(struct call *call, struct opening *o)
{
    struct place *place = &o->place;
    enum right right = writes(o->flags) ? MAY_WRITE : MAY_READ;
    struct verdict verdict = judge_place(call, right, place);
    bool allowed = right == MAY_READ ? may_read(call, place, verdict) : verdict.allowed;
    if (o->flags & O_PATH)
        return open_in_place_of_path(call, o, allowed);
    if (is_runs_terminal(call, place))
        return open_terminal(call, place, o->flags);
    if (!allowed)
        return open_denied(call, o, right, verdict);

    bool is_direct = is_device(place) || (verdict.allowed && verdict.rule->direct);
    bool only_reads = right == MAY_READ && !(o->flags & O_CREAT);
    if (may_leave_to_kernel(call, place) &&
        (is_direct || (only_reads && kernel_decides_reading(call, place))))
        return CONTINUE;
    if (right == MAY_WRITE && kernel_may_add_at(call, place))
        return CONTINUE;
    if (only_reads && is_controlling_terminal(place))
        return open_controlling_terminal(call, o->flags);
    /* A device that we opened would take every ioctl, which only a grant of writing allows. */
    if (is_foreign_process_file(call, place) ||
        (is_device(place) && (place->st.stx_rdev_major == TTYAUX_MAJOR ||
                              !judge_place(call, MAY_WRITE, place).allowed)))
        return CONTINUE;
    if (o->flags & O_CREAT && place->folder >= 0) {
        /* If another call has just made it, wait to see whether that is undone. */
        LOCKED lock = lock_folder(call, place->folder);
    }
    long result = open_existing(call, o);
    bool replaced = result == -ENOENT || (result == -ELOOP && !(o->flags & O_NOFOLLOW));
    return replaced && place->folder >= 0 && !is_direct ? LOOK_AGAIN : result;
}

static bool is_granted_whole(const struct call *call, const struct place *place)
{
    const struct grant *grant = place->path ? grant_to_read(call->plan, place->path) : NULL;
    return grant && !grant->direct && !place->redirected;
}

static long find_and_open(struct call *call, struct lookup lookup, int flags, mode_t mode)
{
    struct opening o = {.flags = flags, .mode = mode & ALLPERMS};
    long error = *lookup.text ? locate(call, lookup, &o.place)
                              : locate_descriptor(call, lookup.dir, &o.place);
    if (error)
        return error;
    if (o.place.exists && S_ISDIR(o.place.st.stx_mode) && !is_granted_whole(call, &o.place))
        call->warden->has_other_folders = true;
    if (o.place.exists && S_ISDIR(o.place.st.stx_mode) && o.place.path)
        copy_downloads_in(call, o.place.path);
    long result = open_in_proc(call, &o.place, flags);
    if (result != NOT_IN_PROC)
        return result;
    if (o.place.exists && flags & O_CREAT && is_removal_deferred(call, o.place.path))
        o.place.exists = false;
    if (!o.place.exists)
        return flags & O_CREAT ? create_file(call, &o) : -ENOENT;
    if ((error = check_type(&o)))
        return error;
    return has_all(flags, O_TMPFILE) ? create_unnamed_file(call, &o) : open_found(call, &o);
}

/* The kernel takes a number before it looks a path up. Kernels differ in whether they refuse the
 * path's text before that, so a child that may open nothing asks this one. */
static bool checks_text_first(void)
{
    static atomic_long answer;
    if (answer != -ENOENT && answer != -EMFILE) {
        pid_t child = start_child();
        if (child == 0) {
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){0});
            _exit(open("", O_RDONLY) < 0 ? errno : 0);
        }
        answer = result_of_child(child);
    }
    return answer == -ENOENT;
}

long refuse_text_to_open(struct call *call, long error)
{
    return has_free_descriptors(call, 1) || checks_text_first() ? error : -EMFILE;
}

/* For an empty path. An older kernel ignores the flag. */
static bool reopens_descriptor(int flags)
{
    OWNED int fd = open("", O_PATH | O_CLOEXEC | (flags & KERNEL_O_EMPTYPATH));
    return fd >= 0;
}

static long open_for_caller(struct call *call, const struct file_request *r, int flags, mode_t mode,
                            unsigned resolve)
{
    bool stays = flags & O_NOFOLLOW || has_all(flags, O_CREAT | O_EXCL);
    struct lookup lookup = {r->dir,
                            r->path,
                            stays ? LAST_STAY : LAST_FOLLOW,
                            writes(flags) || flags & O_CREAT ? MAY_WRITE : MAY_READ,
                            .creates = flags & O_CREAT,
                            .resolve = resolve};
    long copy = open_copy(call, r->path, flags);
    if (copy != CONTINUE)
        return copy;
    bool in_shm = call->plan->shm && after(r->path, "/dev/shm/");
    if (may_continue(call) && lookup.right == MAY_READ && !in_shm && !call->plan->read_traps)
        return flags & O_PATH ? CONTINUE : watch_read(call, lookup);
    if (call->pattern->group == CALLS_READ) {
        long result = open_quickly(call, r->dir, r->path, flags);
        if (result != NOT_QUICK)
            return result;
        if (!still_waiting(call)) /* see answer_request */
            return -ESRCH;
    }
    if (!*r->path && !reopens_descriptor(flags))
        return refuse_text_to_open(call, -ENOENT);
    if (!*r->path && r->dir == AT_FDCWD) /* which may have a stand-in */
        lookup.text = ".";

    long result = find_and_open(call, lookup, flags, mode);
    if (result >= 0 || result == ANSWERED_LATER)
        return result;
    if (result == CONTINUE || result == LOOK_AGAIN || result == -EMFILE)
        return result;
    return has_free_descriptors(call, 1) ? result : -EMFILE;
}

long guard_open(struct call *call, const struct file_request *r)
{
    /* The kernel looks at the flags before the path, so an empty path asks about them alone. */
    bool may_conflict =
        r->flags & O_TMPFILE & ~O_DIRECTORY || has_all(r->flags, O_CREAT | O_DIRECTORY);
    if (may_conflict && open("", r->flags & PASSED_FLAGS, 0) < 0 && errno == EINVAL)
        return -EINVAL;
    return open_for_caller(call, r, r->flags, (mode_t)*r->rest, 0);
}

static long read_open_how(struct call *call, const struct file_request *r, struct open_how *how)
{
    long error = read_struct(call, r->rest[0], r->rest[1], how, sizeof *how);
    if (error)
        return error;
    if (how->flags & ~(uint64_t)KNOWN_FLAGS || how->resolve & ~(uint64_t)KNOWN_RESOLVE)
        return -EINVAL;
    syscall(SYS_openat2, -1, "", how, sizeof *how); /* which can open nothing */
    return errno == ENOENT || errno == EBADF ? 0 : -errno;
}

/* The filter cannot see the flags, so its rules for openat are applied here. */
long guard_openat2(struct call *call, const struct file_request *r)
{
    struct open_how how;
    if (call->warden->run_uses_landlock)
        return -ENOSYS;
    long result = read_open_how(call, r, &how);
    if (result)
        return result;
    struct seccomp_data as_openat = {.nr = SYS_openat, .args = {[2] = how.flags, how.mode}};
    const struct call_pattern *pattern = filter_match(call->plan->calls, &as_openat);
    if (pattern && call->plan->calls[pattern->group].action == CALL_DENY)
        return deny_call(call, pattern->group);
    result = open_for_caller(call, r, (int)how.flags, (mode_t)how.mode, (unsigned)how.resolve);
    /* What only the caller can open, it must open with openat. */
    return result == CONTINUE && !may_continue(call) ? -ENOSYS : result;
}
