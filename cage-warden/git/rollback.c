/* Each step is an ordinary guarded change, so a program that only pretends to be git gains nothing.
 * The one exception is a protected file, which gets back bytes that it had while it was protected.
 */
#include "cage-warden/git/rollback.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/guards.h"
#include "cage-warden/git/admit.h"
#include "cage-warden/git/changes.h"
#include "cage-warden/git/commands.h"
#include "cage-warden/git/pointers.h"
#include "cage-warden/inner/runs.h"
#include "cage-warden/inner/verdicts.h"
#include "cage-warden/process/lifetime.h"
#include "undo/state.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* A call for one step, whose descriptors go with it. */
static struct call step_of(const struct call *call)
{
    struct call step = *call;
    step.cx = (struct ctx){0};
    step.git = (struct git_caller){PROGRAM_GIT, .restores = true};
    return step;
}

static bool take_step(const struct call *call, guard *run, struct file_request request)
{
    struct call step = step_of(call);
    request.dir = request.dir2 = AT_FDCWD;
    long error = run(&step, &request);
    ctx_free(&step.cx);
    return !error;
}

static long put_back(struct call *call, const struct original *original)
{
    struct place place;
    struct content content = original->content;
    content.modified = &original->modified;
    long error = locate(
        call, (struct lookup){AT_FDCWD, original->path, LAST_ENTRY, .right = MAY_WRITE}, &place);
    if (error || !streq(place.path, original->path))
        return error ? error : -ENOENT;
    enum change change = S_ISLNK(content.mode) ? CHANGE_PLACE_FOLDER_OR_LINK : CHANGE_PLACE_FILE;
    enum protected_kind kind = protection_of(call, place.path).kind;
    bool is_pointer = kind == DOT_GIT || kind == GIT_COMMONDIR || kind == GIT_GITDIR;
    if (kind != NOT_JUDGED && content.bytes && (is_pointer || !original->was_protected))
        return replace_judged(call, &place, content);
    if (kind == GIT_CONFIG && content.bytes && !pin_configuration(call, place.path, content, false))
        return -EACCES;
    bool is_allowed = kind == NOT_JUDGED ? caller_may_change(call, change, place.path).allowed
                                         : original->was_protected;
    if (!is_allowed)
        return -EACCES;
    if (!content.bytes &&
        (content.fd = hold(call, open(link_to(content.fd).text, O_RDONLY | O_CLOEXEC))) < 0)
        return -errno;
    error = admit_name(call, &place, change);
    return error ? error : put_content(call, &place, content);
}

static bool restore(const struct call *call, const struct original *original)
{
    __u64 mode = original->content.mode;
    if (S_ISDIR(mode))
        return id_at(original->path).inode ||
               take_step(call, guard_mkdir,
                         (struct file_request){.path = original->path, .rest = &mode});
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return !mode;
    struct call step = step_of(call);
    long error = put_back(&step, original);
    ctx_free(&step.cx);
    return !error;
}

/* A file is replaced in one step, so it need not go first. */
static bool clear(const struct call *call, struct original *original)
{
    struct statx st;
    mode_t mode = original->content.mode;
    if (examine(AT_FDCWD, original->path, &st) || (mode && S_ISDIR(mode) == S_ISDIR(st.stx_mode)))
        return true;
    int flags = S_ISDIR(st.stx_mode) ? AT_REMOVEDIR : 0;
    return take_step(call, guard_unlink,
                     (struct file_request){.path = original->path, .flags = flags});
}

static int by_path(const void *a, const void *b)
{
    return path_order((*(struct original *const *)a)->path, (*(struct original *const *)b)->path);
}

static bool is_as_left(const struct original *original)
{
    struct stat st;
    if (!same_file(original->left, id_at(original->path)))
        return false;
    return !original->settled.tv_sec || lstat(original->path, &st) < 0 || S_ISDIR(st.st_mode) ||
           time_order(st.st_mtim, original->settled) <= 0;
}

/* Leaves alone what another program has changed since. Returns whether all the rest is back. */
static bool take_back(struct call *call, struct command *command)
{
    bool whole = !command->is_partial;
    for (size_t i = command->moved.n; i--;) {
        struct moved_folder moved = command->moved.at[i];
        whole &= take_step(call, guard_rename,
                           (struct file_request){.path = moved.to, .path2 = moved.from});
    }
    VEC(struct original *) changed = {0};
    EACH (original, command->originals) {
        if (!(*original)->is_changed)
            continue;
        if (is_as_left(*original))
            PUSH(&call->cx, changed, *original);
        else
            whole = false;
    }
    if (changed.n)
        qsort(changed.at, changed.n, sizeof(struct original *), by_path);
    for (size_t i = changed.n; i--;)
        whole &= clear(call, changed.at[i]);
    EACH (original, changed)
        whole &= restore(call, *original);
    return whole;
}

/* Where the host refuses to lend descriptors, only a pipe or a terminal is opened anew. */
static int open_standard_error(struct call *call)
{
    if (call->plan->facts->features & HAS_GETFD)
        return (int)borrow(call, STDERR_FILENO);
    struct place place;
    if (locate_descriptor(call, STDERR_FILENO, &place) ||
        !(descriptor_access(call, STDERR_FILENO) & S_IWUSR))
        return -1;
    if (S_ISREG(place.st.stx_mode) && !judge_place(call, MAY_WRITE, &place).allowed)
        return -1;
    return hold(call, open(own_link(call, place.object),
                           O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
}

static const char *remedy(struct call *call, const struct command *command, bool is_tracked)
{
    if (is_tracked && command->makes_repository)
        return "Outside the cage, run this command there; or check out nothing at first, as by "
               "`git clone "
               "--no-checkout`, and run `cagectl trust` in the new repository.";
    if (is_tracked)
        return "Run `cagectl trust` outside the cage to review that version, then try again.";
    if (call->denied_by.class == CLASS_TRUST_HANDOFF)
        return "If you want this change, make it outside the cage.";
    return "`cagectl explain` says what would allow it.";
}

void tell_refusal(struct call *call, const char *sequel)
{
    struct ctx *cx = &call->cx;
    const char *reason =
        call->reason ? call->reason : format(cx, "the rule is %s", call->denial.rule);
    const char *text = format(cx, "cage-exec: %s may not change %s: %s.\ncage-exec: %s\n",
                              printable(cx, caller_name(call)), printable(cx, call->denial.target),
                              printable(cx, reason), sequel);
    int fd = open_standard_error(call);
    if (fd >= 0)
        fd_write_all(fd, text, strlen(text));
}

/* Without the index, git copes with what is not granted, and with a lock that it cannot take. */
static bool must_stop(const struct call *call, const struct command *command)
{
    if (command->holds_index)
        return true;
    return (call->denied_by.rule || call->denied_by.class != CLASS_NONE) &&
           fnmatch("*.lock", call->denial.target, 0);
}

/* Some of git's commands would go on without their changes, and exit 0. */
static bool fails_by_itself(struct call *call, pid_t root)
{
    static const char *const known[] = {
        "am",   "checkout", "cherry-pick", "clean", "clone",   "config", "init", "merge", "mv",
        "pull", "rebase",   "remote",      "reset", "restore", "revert", "rm",   "stash", "switch"};
    size_t size = 0;
    OWNED int fd = open(format(&call->cx, "%d/cmdline", root), O_RDONLY | O_CLOEXEC);
    const char *words = fd < 0 ? NULL : fd_read_all(&call->cx, fd, SIZE_MAX, &size);
    if (!words)
        return false;
    const char *word = words + strlen(words) + 1;
    while (word < words + size && *word == '-') {
        if (streq(word, "-c") || streq(word, "-C"))
            word += strlen(word) + 1;
        word += strlen(word) + 1;
    }
    EACH_OF (name, known)
        if (word < words + size && streq(word, *name))
            return true;
    return false;
}

void stop_command(struct call *call)
{
    if (!call->denial.target || call->denial.op != OP_WRITE || !is_git(call) ||
        call->git.program != PROGRAM_GIT)
        return;
    struct command *command = command_of(call);
    if (!command || !must_stop(call, command) || atomic_exchange(&command->stopped, true))
        return;
    bool is_tracked = protection_of(call, call->denial.target).kind == TRACKED_FILE;
    be_alone(call);
    bool whole = lock_trees(call) && take_back(call, command);
    unlock_trees(call);
    const char *state = whole ? "All that the command had changed is as before."
                              : "Only some of its changes could be taken back; see `git status`.";
    tell_refusal(call, format(&call->cx, "%s %s", state, remedy(call, command, is_tracked)));
    if (fails_by_itself(call, command->root))
        return;
    /* The one signal on which git ends, and about which no shell says anything. */
    signal_member(call->warden, caller_process(call), SIGPIPE);
    signal_marked(call->warden, mark_of(call->inner), command->root, SIGPIPE);
}
