#include "cage-warden/git/commands.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/last_folder.h"
#include "cage-warden/inner/runs.h"
#include "cage-warden/watch.h"
#include "cage-warden/workers.h"
#include "rules/may.h"

#include <poll.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct command *_Atomic commands;

enum { MOST_KEPT_BYTES = 256 << 20 };
static atomic_size_t kept_bytes; /* by all commands */

bool is_git(struct call *call)
{
    if (call->git.program == PROGRAM_UNKNOWN) {
        const char *name = caller_name(call);
        call->git.program = PROGRAM_OTHER;
        if (streq(name, "git"))
            call->git.program = PROGRAM_GIT;
        if (streq(name, "git-lfs"))
            call->git.program = PROGRAM_GIT_HELPER;
    }
    return call->git.program != PROGRAM_OTHER;
}

/* A process's line in /proc starts "PID (NAME) STATE PARENT". Returns the parent, or 0 unless the
 * process is git or the script that git runs for submodules. */
static pid_t parent_of_git(struct call *call, pid_t pid)
{
    const char *line =
        file_read_all(&call->cx, AT_FDCWD, format(&call->cx, "%d/stat", pid), SIZE_MAX);
    const char *name = line ? strchr(line, '(') : NULL, *end = line ? strrchr(line, ')') : NULL;
    if (!name || !(after(name, "(git) ") || after(name, "(git-submodule) ")) ||
        !is_in_callers_run(call, pid))
        return 0;
    return (pid_t)strtol(end + strlen(") S "), NULL, 10);
}

static pid_t find_root(struct call *call)
{
    pid_t root = caller_process(call), above = (pid_t)status_field(call, "PPid", 10);
    for (pid_t next; (next = parent_of_git(call, above)) > 0; above = next)
        root = above;
    return root;
}

static void keep_node(void *node)
{
    (void)node;
}

static void release(void *object)
{
    struct command *command = object;
    if (--command->users)
        return;
    tdestroy(command->by_path, keep_node);
    kept_bytes -= command->kept_bytes;
    ctx_free(&command->cx);
    free(command);
}

static void unlist(const struct command *command)
{
    if (commands == command)
        commands = command->next;
    for (struct command *other = commands; other; other = other->next)
        if (other->next == command)
            other->next = command->next;
}

static void *await_end(void *object)
{
    struct command *command = object;
    while (poll(&(struct pollfd){command->pidfd, POLLIN, 0}, 1, -1) < 0)
        ;
    pthread_mutex_lock(&mutex);
    unlist(command);
    pthread_mutex_unlock(&mutex);
    release(command);
    return NULL;
}

static struct command *begin_command(pid_t root)
{
    struct command *command = malloc(sizeof *command);
    if (!command)
        return NULL;
    *command =
        (struct command){root, .users = 1, .next = commands, .mutex = PTHREAD_MUTEX_INITIALIZER};
    command->pidfd = fd_own(&command->cx, open_pidfd(root));
    if (command->pidfd < 0 || !start_thread(await_end, command)) {
        release(command);
        return NULL;
    }
    commands = command;
    return command;
}

struct command *command_of(struct call *call)
{
    if (call->plan->kernel_writes_trees) /* nothing there is refused, and we miss changes */
        return NULL;
    if (call->git.command || call->git.restores || !is_git(call))
        return call->git.command;
    /* The root may have ended, and an outer process have its pid. */
    if (call->inner && !is_in_callers_run(call, call->caller->git_root))
        call->caller->git_root = 0;
    if (!call->caller->git_root)
        call->caller->git_root = find_root(call);
    pthread_mutex_lock(&mutex);
    struct command *command = commands;
    while (command && command->root != call->caller->git_root)
        command = command->next;
    if (command || (command = begin_command(call->caller->git_root))) {
        command->users++;
        call->git.command = own(&call->cx, command, release);
    }
    pthread_mutex_unlock(&mutex);
    return command;
}

bool is_stopped(struct call *call)
{
    return command_of(call) && call->git.command->stopped;
}

static int original_order(const void *a, const void *b)
{
    return strcmp(((const struct original *)a)->path, ((const struct original *)b)->path);
}

static struct original *find_original(struct command *command, const char *path)
{
    struct original **found =
        tfind(&(struct original){.path = path}, &command->by_path, original_order);
    return found ? *found : NULL;
}

/* Objects harm nothing, and other commands may already rely on them. A new repository's go with it.
 */
static bool is_shared_object(struct call *call, const char *path)
{
    const char *git_folder = strstr(path, "/.git/");
    const char *objects = git_folder ? strstr(git_folder, "/objects/") : NULL;
    if (!objects)
        return false;
    size_t length = (size_t)(objects - path) + strlen("/objects");
    return !find_original(call->git.command, substring(&call->cx, path, length));
}

static bool are_descriptors_scarce(int newest)
{
    return newest >= 32 && (size_t)newest > most_descriptors() / 2;
}

/* Each time that a process with threads outgrows its table of descriptors, the kernel waits for
 * some 20 ms. So the table grows in one step. */
static void make_room_for_descriptors(int newest)
{
    enum { NEARLY_FULL = 60, AMPLE = 65535 };
    static atomic_bool is_done;
    if (newest < NEARLY_FULL || atomic_exchange(&is_done, true))
        return;
    close(fcntl(newest, F_DUPFD_CLOEXEC, (int)MIN(most_descriptors() / 2, AMPLE)));
}

static bool take_room(struct command *command, size_t bytes)
{
    if (kept_bytes + bytes > MOST_KEPT_BYTES)
        return false;
    kept_bytes += bytes;
    command->kept_bytes += bytes;
    return true;
}

/* A file that only loses its name is kept by a descriptor. */
static bool keep_content(struct call *call, const struct place *place, enum touch touch,
                         struct original *kept)
{
    struct command *command = call->git.command;
    struct statx st;
    OWNED int fd = open_direct(place->folder, path_name(place->path), O_PATH | O_NOFOLLOW, 0);
    if (fd < 0)
        return errno == ENOENT;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &st) < 0 ||
        is_hidden_file(call, fd, place->path))
        return false;
    kept->modified = time_of(st.stx_mtime);
    kept->was_protected = !ordinary_tree_at(call, place->path) &&
                          !rules_may(&call->cx, &call->plan->rules, MAY_WRITE, place->path).allowed;
    kept->left = id_of(&st);
    if (S_ISREG(st.stx_mode) && touch != TOUCH_WRITE && !kept->was_protected &&
        !are_descriptors_scarce(fd)) {
        make_room_for_descriptors(fd);
        kept->content = (struct content){st.stx_mode, .fd = fd_own(&command->cx, fd_take(&fd))};
        return true;
    }
    CTX(cx);
    if (content_of(&cx, fd, &kept->content) || !take_room(command, kept->content.size))
        return false;
    kept->content.bytes = memcpy(alloc(&command->cx, kept->content.size + 1, 1),
                                 kept->content.bytes, kept->content.size);
    return true;
}

static struct original *new_original(struct call *call, const struct place *place, enum touch touch)
{
    struct command *command = call->git.command;
    struct original kept = {.content.fd = -1, .settled.tv_sec = 1};
    if (!take_room(command, 2 * sizeof kept + strlen(place->path)) ||
        !keep_content(call, place, touch, &kept)) {
        command->is_partial = true;
        return NULL;
    }
    kept.path = format(&command->cx, "%s", place->path);
    struct original *original = memcpy(alloc(&command->cx, 1, sizeof kept), &kept, sizeof kept);
    tsearch(original, &command->by_path, original_order);
    PUSH(&command->cx, command->originals, original);
    return original;
}

/* Once git writes the index, it has closed the files of the work tree. */
static void settle(struct command *command)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    EACH (original, command->unsettled)
        if (!strstr((*original)->path, "/.git/"))
            (*original)->settled = now;
    command->unsettled.n = 0;
}

static long keep_locked(struct call *call, const struct place *place, enum touch touch)
{
    struct command *command = call->git.command;
    const char *name = path_name(place->path);
    if (is_shared_object(call, place->path))
        return 0;
    if (command->stopped)
        return -EACCES;
    if (streq(name, "index.lock")) {
        if (touch == TOUCH_MOVE && command->deferred.n)
            return deny_content(call, format(&call->cx, "%s", *command->deferred.at),
                                "nobody has vouched for its removal");
        command->holds_index = touch == TOUCH_MAKE;
        if (touch == TOUCH_MOVE)
            settle(command);
    }
    command->makes_repository |= touch == TOUCH_MAKE && streq(name, ".git");
    if (place->folder < 0 || (touch == TOUCH_MOVE && place->exists && S_ISDIR(place->st.stx_mode)))
        return 0;
    struct original *original = find_original(command, place->path);
    if (!original && !(original = new_original(call, place, touch)))
        return 0;
    if (original->settled.tv_sec)
        PUSH(&command->cx, command->unsettled, original);
    original->settled = (struct timespec){0};
    original->is_changed |= touch == TOUCH_WRITE;
    PUSH(&call->cx, call->git.touched, {original, place->folder});
    return 0;
}

/* When another program builds on what a command has done, as between the steps of a rebase, that
 * much of the command stays. */
static void note_others_change(struct call *call, const char *path)
{
    pthread_mutex_lock(&mutex);
    for (struct command *command = commands; command; command = command->next) {
        pthread_mutex_lock(&command->mutex);
        const struct original *original =
            command == call->git.command ? NULL : find_original(command, path);
        if (original && original->is_changed && original->left.inode && !command->holds_index) {
            tdestroy(command->by_path, keep_node);
            command->by_path = NULL;
            command->originals.n = command->moved.n = 0;
            command->is_partial = true;
        }
        pthread_mutex_unlock(&command->mutex);
    }
    pthread_mutex_unlock(&mutex);
}

long keep_for_git(struct call *call, const struct place *place, enum touch touch)
{
    if (!place->path || call->git.restores)
        return 0;
    bool is_in_tree =
        ordinary_tree_at(call, place->path) || writable_tree_over(&call->plan->rules, place->path);
    bool is_kept = is_in_tree && command_of(call);
    if (commands && touch != TOUCH_MAKE)
        note_others_change(call, place->path);
    if (!is_kept)
        return 0;
    pthread_mutex_lock(&call->git.command->mutex);
    long error = keep_locked(call, place, touch);
    pthread_mutex_unlock(&call->git.command->mutex);
    return error;
}

void note_moved_folder(struct call *call, const char *from, const char *to)
{
    struct command *command = call->git.command;
    if (!command)
        return;
    pthread_mutex_lock(&command->mutex);
    if (take_room(command, strlen(from) + strlen(to) + sizeof(struct original)))
        PUSH(&command->cx, command->moved,
             {format(&command->cx, "%s", from), format(&command->cx, "%s", to)});
    else
        command->is_partial = true;
    pthread_mutex_unlock(&command->mutex);
}

static struct file_id id_in(int folder, const char *name)
{
    struct statx st;
    return examine(folder, name, &st) ? (struct file_id){0} : id_of(&st);
}

struct file_id id_at(const char *path)
{
    return id_in(AT_FDCWD, path);
}

void note_what_is_left(struct call *call)
{
    EACH (touched, call->git.touched) {
        struct original *original = touched->original;
        struct file_id left = id_in(touched->folder, path_name(original->path));
        pthread_mutex_lock(&call->git.command->mutex);
        original->is_changed |= !same_file(left, original->left);
        original->left = left;
        pthread_mutex_unlock(&call->git.command->mutex);
    }
    call->git.touched.n = 0;
}

bool defer_removal(struct call *call, const char *path)
{
    struct command *command = command_of(call);
    if (!command)
        return false;
    pthread_mutex_lock(&command->mutex);
    bool defers = command->holds_index && !command->stopped;
    if (defers && !strings_have(&command->deferred, path))
        PUSH(&command->cx, command->deferred, format(&command->cx, "%s", path));
    pthread_mutex_unlock(&command->mutex);
    return defers;
}

static bool find_deferred(struct call *call, const char *path, bool cancels)
{
    struct command *command = path ? command_of(call) : NULL;
    bool found = false;
    if (!command)
        return false;
    pthread_mutex_lock(&command->mutex);
    for (size_t i = 0; i < command->deferred.n && !found; i++) {
        found = streq(command->deferred.at[i], path);
        if (found && cancels)
            command->deferred.at[i] = command->deferred.at[--command->deferred.n];
    }
    pthread_mutex_unlock(&command->mutex);
    return found;
}

bool is_removal_deferred(struct call *call, const char *path)
{
    return find_deferred(call, path, false);
}

void cancel_deferred_removal(struct call *call, const char *path)
{
    find_deferred(call, path, true);
}
