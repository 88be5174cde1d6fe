#include "cage-warden/files/quick.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/download_copies.h"
#include "cage-warden/files/other_names.h"
#include "cage-warden/files/place.h"
#include "cage-warden/files/plain_paths.h"
#include "cage-warden/files/plain_trees.h"
#include "cage-warden/files/proc.h"
#include "cage-warden/files/redirect.h"
#include "cage-warden/inner/verdicts.h"
#include "cage-warden/processors.h"
#include "cage-warden/workers.h"

#include <pthread.h>

/* The caller resumes before we have closed our copy of its file. A lock that it took meanwhile
 * would outlast its own close. */
static pthread_rwlock_t copies = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

long on_lock(struct call *call)
{
    (void)call;
    pthread_rwlock_wrlock(&copies);
    pthread_rwlock_unlock(&copies);
    return CONTINUE;
}

/* The grant over a path, if a call that meets no link on the way needs no more than its rights. */
static const struct grant *find_plain_grant(struct call *call, const char *path)
{
    const struct grant *grant = plain_tree_over(call, path);
    if (grant)
        return grant;
    if (names_redirection(call->plan, path) || concerns_downloads(call->plan, path))
        return NULL;
    grant = grant_to_read(call->plan, path);
    if (!grant || grant->direct || path_within(path, "/proc") || path_within(path, "/dev"))
        return NULL;
    return grant;
}

/* The text from the root, with its dots. NULL if the caller's folder has no such path. */
static const char *joined_text(struct call *call, int dir, const char *text)
{
    char start[PATH_MAX];
    if (!name_start(call, dir, text, start))
        return NULL;
    return *start ? path_join(&call->cx, start, text) : past_link_in_root(call, text);
}

/* It only decides that the kernel is to judge the call, so a race gains the run nothing. */
bool stays_in_plain_tree(struct call *call, int dir, const char *text)
{
    const char *path = call->plan->facts->watch ? NULL : joined_text(call, dir, text);
    const struct grant *grant = path ? plain_tree_over(call, path) : NULL;
    if (!grant)
        return false;
    const char *names = path + strlen(grant->path);
    names += strspn(names, "/");
    OWNED int tree = open_direct(AT_FDCWD, grant->path, O_PATH | O_DIRECTORY, 0);
    if (tree < 0 || !*names)
        return false;
    OWNED int fd = open_resolving(tree, names, O_PATH | O_DIRECTORY, 0, RESOLVE_BENEATH);
    return fd >= 0 || errno == ENOENT || errno == ENOTDIR;
}

const char *own_path_of(struct call *call, const char *text)
{
    char path[PATH_MAX];
    if (*text != '/' || call->plan->facts->watch || !make_absolute(call, AT_FDCWD, text, path))
        return NULL;
    const char *own = path_in_stand_in(&call->cx, call->plan, path);
    return own && !concerns_downloads(call->plan, own) ? own : NULL;
}

static bool is_plain(const struct statx *st)
{
    return S_ISREG(st->stx_mode) || S_ISDIR(st->stx_mode);
}

/* Only a FIFO could make an open wait. Where the kernel can refuse all but regular files, that
 * saves a look at the type. */
static int open_without_waiting(const char *path, int flags)
{
    enum { ONLY_REGULAR_BIT = 32 }; /* OPENAT2_REGULAR, which an older kernel refuses */
    static atomic_bool is_older_kernel;
    if (flags & (O_NONBLOCK | O_DIRECTORY))
        return open_direct(AT_FDCWD, path, flags, 0);
    if (!is_older_kernel) {
        struct open_how how = {(unsigned)flags | O_CLOEXEC | 1ULL << ONLY_REGULAR_BIT,
                               .resolve = RESOLVE_NO_SYMLINKS};
        int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
        if (fd >= 0 || errno == ENOENT || errno == ELOOP)
            return fd;
        if (errno == EINVAL)
            is_older_kernel = true;
    }
    struct statx st;
    if (examine(AT_FDCWD, path, &st) || is_plain(&st))
        return open_direct(AT_FDCWD, path, flags, 0);
    errno = EWOULDBLOCK;
    return -1;
}

/* Only where we see the caller's calls about processors may it stay pinned after its call. */
long hand_over_for_reading(struct call *call, int fd, bool closes_on_exec)
{
    bool stays_pinned = call->plan->calls[CALLS_AFFINITY].action == CALL_ASK;
    if (call->plan->calls[CALLS_LOCK].action != CALL_ASK || (has_lone_caller() && !stays_pinned))
        return add_descriptor_nearby(call, fd, closes_on_exec);
    if (has_lone_caller())
        pin_together(call);
    pthread_rwlock_rdlock(&copies);
    long result = answer_with_descriptor(call, fd, closes_on_exec);
    call->holds_copy = result == ANSWERED_LATER;
    if (!call->holds_copy)
        pthread_rwlock_unlock(&copies);
    return result;
}

void release_copy(struct call *call)
{
    if (call->holds_copy)
        pthread_rwlock_unlock(&copies);
}

/* The path that is judged is the one that is opened, with no link on the way. */
static long open_and_hand_over(struct call *call, const char *path, int flags, bool is_redirected)
{
    const int passed = O_NONBLOCK | O_DIRECTORY | O_NOFOLLOW,
              ignored = O_CLOEXEC | O_NOCTTY | KERNEL_O_LARGEFILE;
    struct statx st;
    if (flags & ~(passed | ignored) || !caller_may(call, MAY_READ, path).allowed)
        return NOT_QUICK;
    OWNED int fd = open_without_waiting(path, (flags & passed) | O_NOCTTY);
    if (fd < 0 && errno == ENOENT && !call->plan->facts->watch)
        return has_free_descriptors(call, 1) ? -ENOENT : -EMFILE;
    if (fd < 0)
        return NOT_QUICK;
    if (examine(fd, "", &st))
        return NOT_QUICK;
    /* A FIFO's writer has been woken, and would lose its reader if we opened it twice. */
    if (!S_ISFIFO(st.stx_mode) && !is_plain(&st))
        return NOT_QUICK;
    /* Only procfs judges by who opens; its files have no size. */
    if (!st.stx_size && is_on_procfs(fd, &st))
        return NOT_QUICK;
    if (is_redirected && S_ISDIR(st.stx_mode))
        call->warden->has_other_folders = true;
    if (may_have_other_names(&st)) {
        /* A denial would put the path on record. */
        long error = still_waiting(call) ? check_other_names(call, fd, path, MAY_READ) : -ESRCH;
        if (error)
            return error;
    }
    return hand_over_for_reading(call, hold(call, fd_take(&fd)), flags & O_CLOEXEC);
}

/* A link could lead to what only we can open. With O_DIRECTORY, a file costs no descriptor. */
static bool meets_link(const char *path)
{
    OWNED int fd = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    return fd < 0 && errno == ELOOP;
}

/* Landlock's rule for a single file is for the one that had the name at the launch. Giving a file a
 * name changes its ctime. */
static bool is_as_granted(const struct warden *w, const char *path)
{
    enum { LAUNCH_SECONDS = 60 }; /* ample, also for a coarse clock */
    struct statx st;
    return !examine(AT_FDCWD, path, &st) && S_ISREG(st.stx_mode) &&
           st.stx_ctime.tv_sec < w->started - LAUNCH_SECONDS;
}

static bool may_follow(const char *text, int flags)
{
    return !(flags & O_NOFOLLOW) || strchr(text, '/');
}

/* Walking a tree, from folders that the kernel has granted whole. */
static bool stays_in_granted_folder(const struct call *call, int dir, const char *text, int flags)
{
    if (dir == AT_FDCWD || may_follow(text, flags) || streq(text, ".."))
        return false;
    return !call->warden->has_other_folders && !call->plan->facts->inherits_folder;
}

static long open_in_stand_in(struct call *call, const char *text, int flags)
{
    const char *own = own_path_of(call, text);
    if (!own || path_within(own, "/dev") || !grant_to_read(call->plan, own))
        return NOT_QUICK;
    return open_and_hand_over(call, own, flags, true);
}

static const char *after_last_climb(const char *path)
{
    const char *end = NULL;
    for (const char *at = path; (at = strstr(at, "/../")); at = end)
        end = at + strlen("/..");
    return end;
}

/* Each ".." takes back the name before it. The root comes out as "". */
static const char *without_climbs(struct ctx *cx, const char *way)
{
    char *names = path_clean(cx, way) + 1, *path = alloc(cx, strlen(way) + 1, 1), *end = path;
    for (const char *name; (name = strsep(&names, "/"));) {
        if (!streq(name, ".."))
            end = stpcpy(stpcpy(end, "/"), name);
        else if (end > path)
            *(end = strrchr(path, '/')) = '\0';
    }
    return path;
}

/* Where the way through each ".." meets no link, the text tells where it leads. The file is judged
 * and opened by that path, so a folder that moves meanwhile cannot carry the call elsewhere. */
static long open_past_climbs(struct call *call, int dir, const char *text, int flags)
{
    struct ctx *cx = &call->cx;
    const char *whole = joined_text(call, dir, text),
               *rest = whole ? after_last_climb(whole) : NULL;
    if (!rest || !plain_tree_over(call, whole) || names_redirection(call->plan, whole))
        return NOT_QUICK;
    const char *way = substring(cx, whole, (size_t)(rest - whole));
    OWNED int folder = open_direct(AT_FDCWD, way, O_PATH | O_DIRECTORY, 0);
    char path[PATH_MAX];
    if (folder < 0 ||
        !make_absolute(call, dir, concatenated(cx, without_climbs(cx, way), rest), path))
        return NOT_QUICK;
    return find_plain_grant(call, path) ? open_and_hand_over(call, path, flags, false) : NOT_QUICK;
}

static long leave_if_in_plain_tree(struct call *call, int dir, const char *text)
{
    return stays_in_plain_tree(call, dir, text) ? CONTINUE : NOT_QUICK;
}

long open_quickly(struct call *call, int dir, const char *text, int flags)
{
    bool kernel_can_judge = may_continue(call) && !call->plan->facts->watch_reads;
    /* A plain answer draws its caller to our processor, so several callers would share one. */
    bool may_leave = kernel_can_judge && !has_several_receivers();
    if (may_leave && stays_in_granted_folder(call, dir, text, flags))
        return CONTINUE;
    char path[PATH_MAX];
    if (!make_absolute(call, dir, past_link_in_root(call, text), path))
        return kernel_can_judge ? leave_if_in_plain_tree(call, dir, text)
                                : open_past_climbs(call, dir, text, flags);
    const struct grant *grant = find_plain_grant(call, path);
    if (!grant)
        return open_in_stand_in(call, text, flags);
    if (may_leave && grant->type == NODE_FOLDER) {
        if (may_follow(text, flags) && meets_link(path))
            return leave_if_in_plain_tree(call, AT_FDCWD, path);
        return CONTINUE;
    }
    if (may_leave && is_as_granted(call->warden, path))
        return CONTINUE;
    return open_and_hand_over(call, path, flags, false);
}

bool is_system_program(struct call *call, const char *text)
{
    char path[PATH_MAX];
    if (*text != '/' || expects_redirected_links() ||
        !make_absolute(call, AT_FDCWD, past_link_in_root(call, text), path))
        return false;
    const struct grant *grant = find_plain_grant(call, path);
    return grant && grant->fixed_path && !(grant->rights & MAY_WRITE) && !meets_link(path);
}
