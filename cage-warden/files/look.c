#include "cage-warden/files/look.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/missing.h"
#include "cage-warden/files/other_names.h"
#include "cage-warden/files/plain_trees.h"
#include "cage-warden/files/quick.h"
#include "cage-warden/files/redirect.h"
#include "cage-warden/files/request.h"
#include "cage-warden/files/way_listing.h"
#include "cage-warden/process/restart.h"
#include "cage-warden/watch.h"

#include <sys/inotify.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

struct look {
    struct call *call;
    int position; /* of the path among the arguments */
    struct lookup lookup;
    int flags;
    const __u64 *rest; /* the arguments after the path */
    struct place place;
};

static long restart_at(const struct look *l, const char *path)
{
    return restart_call(l->call, (struct new_arguments){l->position, .path = path});
}

static long restart_there(const struct look *l)
{
    return restart_at(l, l->place.path);
}

static long copy_out(const struct look *l, long result, uint64_t address, const void *bytes,
                     size_t length)
{
    if (result < 0)
        return -errno;
    return length && write_bytes(l->call, address, bytes, length) ? -EFAULT : result;
}

static long answer_stat(const struct look *l)
{
    struct stat st;
    long result = fstatat(l->place.object, "", &st, l->flags | AT_EMPTY_PATH);
    return copy_out(l, result, l->rest[0], &st, sizeof st);
}

static long answer_statx(const struct look *l)
{
    struct statx st;
    long result = statx(l->place.object, "", l->flags | AT_EMPTY_PATH, (unsigned)l->rest[1], &st);
    return copy_out(l, result, l->rest[2], &st, sizeof st);
}

static long answer_statfs(const struct look *l)
{
    struct statfs fs;
    return copy_out(l, fstatfs(l->place.object, &fs), l->rest[0], &fs, sizeof fs);
}

static long answer_access(const struct look *l)
{
    if (l->flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    return result_of(access(own_link(l->call, l->place.object), (int)l->rest[0]));
}

static long answer_readlink(const struct look *l)
{
    char target[PATH_MAX];
    int room = (int)l->rest[1];
    if (room <= 0 || !S_ISLNK(l->place.st.stx_mode))
        return -EINVAL;
    long length =
        readlinkat(l->place.object, "", target, room < PATH_MAX ? (size_t)room : sizeof target);
    return copy_out(l, length, l->rest[0], target, (size_t)length);
}

static long answer_getxattr(const struct look *l)
{
    const char *name;
    long error = read_text(l->call, l->rest[0], &name);
    if (error)
        return error == -ENAMETOOLONG ? -ERANGE : error;
    size_t room = l->rest[2] < XATTR_SIZE_MAX ? l->rest[2] : XATTR_SIZE_MAX;
    void *value = reserve(&l->call->cx, room, 1);
    long length = getxattr(own_link(l->call, l->place.object), name, value, room);
    return copy_out(l, length, l->rest[1], value, room ? (size_t)length : 0);
}

static long answer_listxattr(const struct look *l)
{
    size_t room = l->rest[1] < XATTR_LIST_MAX ? l->rest[1] : XATTR_LIST_MAX;
    char *names = reserve(&l->call->cx, room, 1);
    long length = listxattr(own_link(l->call, l->place.object), names, room);
    return copy_out(l, length, l->rest[0], names, room ? (size_t)length : 0);
}

/* An O_PATH descriptor cannot be handed over. One for reading serves where it can be had, as that
 * is quicker and works under a debugger. */
static long answer_open(const struct look *l)
{
    long result = S_ISDIR(l->place.st.stx_mode) ? on_file_call(l->call) : CONTINUE;
    return result >= 0 ? result : restart_there(l);
}

/* The caller may stand in the host's folder, as names are redirected from there too. So getcwd
 * gives "/tmp". */
static long answer_chdir(const struct look *l)
{
    const char *host_folder = stood_in_for(l->call->plan, l->place.path);
    if (!host_folder)
        return restart_there(l);
    if (streq(path_clean(&l->call->cx, l->lookup.text), host_folder))
        return CONTINUE;
    return restart_at(l, host_folder);
}

/* A program may go by the name of the link that it was started by, so that is kept if it can be. */
static const char *path_to_execute(struct call *call, struct lookup lookup,
                                   const struct place *program)
{
    struct place link, target;
    lookup.last = LAST_STAY;
    if (locate(call, lookup, &link) || !link.path)
        return program->path;
    if (locate(call, (struct lookup){AT_FDCWD, link.path, .last = LAST_FOLLOW}, &target))
        return program->path;
    return target.redirected ? program->path : link.path;
}

static long answer_exec(const struct look *l)
{
    return restart_at(l, path_to_execute(l->call, l->lookup, &l->place));
}

/* The interpreter of a script that may be run, and its argument if it has one. */
static strings interpreter_words(struct call *call, struct place *script)
{
    enum { LINE_BYTES = 255 }; /* as many as the kernel reads */
    strings words = {0};
    if (open_object(call, script) || !S_ISREG(script->st.stx_mode))
        return words;
    if (!judge_place(call, MAY_EXEC, script).allowed ||
        !judge_place(call, MAY_READ, script).allowed ||
        !other_names_allow(call, script->object, script->path, MAY_READ))
        return words;
    const char *link = own_link(call, script->object);
    OWNED int fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char *line = alloc(&call->cx, LINE_BYTES + 1, 1);
    if (read(fd, line, LINE_BYTES) < 0 || !after(line, "#!") || access(link, X_OK) < 0)
        return words;
    char *end = line + strcspn(line, "\n");
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    *end = '\0';
    line += strlen("#!");
    line += strspn(line, " \t");
    PUSH(&call->cx, words, strsep(&line, " \t"));
    if (line)
        PUSH(&call->cx, words, line + strspn(line, " \t"));
    return words;
}

/* The kernel would look for a script's interpreter in the host's folders, so we name it instead. */
static long redirect_interpreter(struct look *l)
{
    struct call *call = l->call;
    strings words = interpreter_words(call, &l->place);
    if (!words.n)
        return CONTINUE;
    struct lookup lookup = {AT_FDCWD, words.at[0], LAST_FOLLOW, .right = MAY_EXEC};
    struct place interpreter;
    if (locate_object(call, lookup, &interpreter) || !interpreter.redirected || !interpreter.path)
        return CONTINUE;
    PUSH(&call->cx, words, l->lookup.text);
    const char *path = path_to_execute(call, lookup, &interpreter);
    return restart_call(call, (struct new_arguments){l->position, path, words});
}

/* Positions count from 0. The filter leaves out the calls that start from a descriptor. */
static const struct form {
    int number;
    long (*answer)(const struct look *l); /* for what is redirected */
    uint8_t path, flags;                  /* 0 for no flags */
    int no_follow;                        /* that flag; with no flags, it is implied */
} forms[] = {
    {SYS_newfstatat, answer_stat, 1, 3, AT_SYMLINK_NOFOLLOW},
    {SYS_statx, answer_statx, 1, 2, AT_SYMLINK_NOFOLLOW},
    {SYS_readlinkat, answer_readlink, 1, .no_follow = AT_SYMLINK_NOFOLLOW},
    {SYS_faccessat, answer_access, .path = 1},
    {SYS_faccessat2, answer_access, 1, 3, AT_SYMLINK_NOFOLLOW},
    {SYS_openat, answer_open, 1, 2, O_NOFOLLOW},
    {SYS_statfs, answer_statfs, .path = 0},
    {SYS_getxattr, answer_getxattr, .path = 0},
    {SYS_lgetxattr, answer_getxattr, .no_follow = AT_SYMLINK_NOFOLLOW},
    {SYS_listxattr, answer_listxattr, .path = 0},
    {SYS_llistxattr, answer_listxattr, .no_follow = AT_SYMLINK_NOFOLLOW},
    {CALL_getxattrat, restart_there, 1, 2, AT_SYMLINK_NOFOLLOW},
    {CALL_listxattrat, restart_there, 1, 2, AT_SYMLINK_NOFOLLOW},
    {SYS_inotify_add_watch, restart_there, 1, 2, IN_DONT_FOLLOW},
    {SYS_chdir, answer_chdir, .path = 0},
    {SYS_execve, answer_exec, .path = 0},
    {SYS_execveat, answer_exec, 1, 4, AT_SYMLINK_NOFOLLOW},
#ifdef SYS_open /* arm64 has none of the older forms */
    {SYS_stat, answer_stat, .path = 0},
    {SYS_lstat, answer_stat, .no_follow = AT_SYMLINK_NOFOLLOW},
    {SYS_readlink, answer_readlink, .no_follow = AT_SYMLINK_NOFOLLOW},
    {SYS_access, answer_access, .path = 0},
    {SYS_open, answer_open, 0, 1, O_NOFOLLOW},
#endif
};

/* By the text alone, since most calls are such. A link on the way is not seen. */
static bool is_ordinary(struct call *call, const char *text)
{
    if (strstr(text, ".."))
        return false;
    if (*text != '/') {
        char cwd[PATH_MAX];
        ssize_t length = name_callers_folder(call, AT_FDCWD, cwd);
        if (length <= 0 || length == PATH_MAX || *cwd != '/')
            return false;
        cwd[length] = '\0';
        text = path_join(&call->cx, cwd, text);
    }
    /* It leads into /etc, and Maven stops at a settings.xml that it can stat but not open. */
    if (path_within(text, "/usr/share/maven/conf"))
        return false;
    if (plain_tree_over(call, text))
        return true;
    return !may_be_redirected(call->plan, text) &&
           !looks_missing(call, path_clean(&call->cx, text));
}

static long answer_redirected(struct look *l, const struct form *form)
{
    struct call *call = l->call;
    if (!l->place.path)
        return restart_at(l, l->place.link);
    if (l->place.name && strchr(l->place.name, '/') && !S_ISDIR(l->place.st.stx_mode))
        return -ENOTDIR;
    const char *host_folder = stood_in_for(call->plan, l->place.path);
    if (host_folder && streq(host_folder, "/proc")) /* only its listing is ours */
        return CONTINUE;
    if (path_within(l->place.path, "/proc")) /* what it tells depends on who asks */
        return restart_there(l);
    long error = open_object(call, &l->place);
    return error ? error : form->answer(l);
}

/* As locate. In the run's tmp and home, one call finds what has no link on the way. */
static long find_place(struct look *l)
{
    const char *own = own_path_of(l->call, l->lookup.text);
    if (!own)
        return locate(l->call, l->lookup, &l->place);
    int flags = l->lookup.last == LAST_STAY ? O_PATH | O_NOFOLLOW : O_PATH;
    int object = hold(l->call, open_direct(AT_FDCWD, own, flags, 0));
    if (object < 0 && errno != ENOENT)
        return locate(l->call, l->lookup, &l->place);
    l->place = (struct place){
        .path = own, .folder = -1, .object = object, .exists = object >= 0, .redirected = true};
    return object < 0 ? -ENOENT : examine(object, "", &l->place.st);
}

static long look_up(struct look *l, const struct form *form)
{
    struct call *call = l->call;
    struct place *place = &l->place;
    long error = find_place(l);
    if (error)
        return place->redirected || error == -ENOENT ? error : CONTINUE;
    if (!place->exists)
        return -ENOENT;
    if (!place->by_descriptor && looks_missing(call, place->path)) {
        enum right right = l->lookup.right;
        if (call->plan->facts->watch_reads)
            deny_path(call, right, place->path, judge_place(call, right, place));
        return -ENOENT;
    }
    if (form->number == SYS_execve && call->plan->read_traps & (TRAP_FOR_TMP | TRAP_FOR_HOME)) {
        long result = redirect_interpreter(l);
        if (result != CONTINUE)
            return result;
    }
    return place->redirected ? answer_redirected(l, form) : CONTINUE;
}

/* Programs learn a folder's path from the link of their descriptor. */
static long name_listing(const struct look *l, const char *text)
{
    struct call *call = l->call;
    const char *link = after(text, "/proc/self/"), *target = "";
    int room = (int)l->rest[1];
    if (!link || !call->warden->has_other_folders || room <= 0)
        return CONTINUE;
    long long fd = AT_FDCWD;
    const char *number = after(link, "fd/");
    if (number ? !parse_number(number, 0, INT_MAX, &fd) : !streq(link, "cwd"))
        return CONTINUE;
    if (read_link(call, AT_FDCWD, callers_link(call, (int)fd), &target))
        return CONTINUE;
    const char *way = listed_way(call->plan, target);
    if (!way)
        return CONTINUE;
    size_t length = strnlen(way, (size_t)room);
    return copy_out(l, (long)length, l->rest[0], way, length);
}

static long look(struct call *call, const struct form *form)
{
    struct look l = {call, form->path, .rest = call->data.args + form->path + 1};
    const char *text;
    if (peek_at_text(call, call->data.args[form->path], &text) || !*text)
        return CONTINUE;
    long answer = form->answer == answer_readlink ? name_listing(&l, text) : CONTINUE;
    if (answer != CONTINUE)
        return answer;
    if (form->answer == answer_open)
        call->warden->has_other_folders = true;
    bool executes = form->answer == answer_exec;
    bool is_frequent = !executes && form->number != SYS_chdir;
    if (is_frequent && is_ordinary(call, text))
        return CONTINUE;
    if (is_frequent && stays_in_plain_tree(call, AT_FDCWD, text))
        return CONTINUE;
    if (form->number == SYS_execve && is_system_program(call, text))
        return CONTINUE;
    if (!still_waiting(call))
        return -ESRCH;
    answer = answer_if_restarted(call);
    if (answer)
        return answer;
    l.flags = form->flags ? int_argument(call, form->flags) : form->no_follow;
    l.lookup = (struct lookup){form->number == SYS_execveat ? int_argument(call, 0) : AT_FDCWD,
                               text, l.flags & form->no_follow ? LAST_STAY : LAST_FOLLOW,
                               .right = executes ? MAY_EXEC : MAY_READ};
    long result = look_up(&l, form);
    if (result == -ENOENT && form->answer == answer_open && !has_free_descriptors(call, 1))
        return -EMFILE; /* the kernel takes a number first */
    return result;
}

long on_look(struct call *call)
{
    EACH_OF (form, forms)
        if (form->number == call->data.nr)
            return look(call, form);
    return CONTINUE;
}
