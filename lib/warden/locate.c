/* Finds what a caller's path means, as the kernel would for that caller. */
#include "warden/internal.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_LINKS = 40 };

/* Our own view of a path. /proc/PID is taken from the real /proc, and only for the run. */
static const char *reach(const struct call *call, const char *path)
{
    const char *rest = after(path, "/proc/");
    if (!rest || *rest < '0' || *rest > '9')
        return path;
    pid_t pid = (pid_t)strtol(rest, NULL, 10);
    return pid == call->thread || has_tag(pid, call->warden->run.tag) ? rest : "";
}

static long read_link(struct call *call, int dir, const char *name, const char **target)
{
    char bytes[PATH_MAX];
    ssize_t length = readlinkat(dir, name, bytes, sizeof bytes);
    if (length < 0)
        return -errno;
    *target = substring(&call->cx, bytes, (size_t)length);
    return 0;
}

/* A link in /proc to something that has lost its name must not be followed by that name. */
static long check_named(const char *link, const char *target)
{
    struct stat st;
    const char *suffix = strrchr(target, ' ');
    if (!suffix || !streq(suffix, " (deleted)") || stat(link, &st) < 0)
        return 0;
    return !S_ISDIR(st.st_mode) ? -ENOTDIR : st.st_nlink ? 0 : -ENOENT;
}

/* With fs.protected_symlinks, the kernel would not follow a stranger's link in a shared folder. */
static long follow(struct call *call, const char *path, const struct stat *link, int *budget,
                   const char **target)
{
    struct stat folder;
    if (--*budget < 0)
        return -ELOOP;
    if (link->st_uid != call->plan->facts->uid &&
        lstat(reach(call, path_parent(&call->cx, path)), &folder) == 0 &&
        folder.st_mode & S_ISVTX && folder.st_mode & S_IWOTH && folder.st_uid != link->st_uid)
        return -EACCES;
    return read_link(call, AT_FDCWD, reach(call, path), target);
}

/* Takes the first name off `*text`, and moves `folder` there or, for a link, `*text`. */
static long step(struct call *call, struct ctx *brief, char folder[PATH_MAX], const char **text,
                 int *budget)
{
    const char *name = substring(brief, *text, strcspn(*text, "/")), *target = "";
    const char *next = path_join(brief, folder, name);
    *text += strlen(name);
    if (streq(next, "/proc/self") || streq(next, "/proc/thread-self"))
        next = format(brief, "/proc/%d", call->thread);
    struct stat st;
    if (strlen(next) >= PATH_MAX)
        return -ENAMETOOLONG;
    if (lstat(reach(call, next), &st) < 0)
        return -errno;
    if (S_ISLNK(st.st_mode)) {
        long error = follow(call, next, &st, budget, &target);
        if (error || (error = check_named(reach(call, next), target)))
            return error;
        *text = format(&call->cx, "%s/%s", target, *text);
        next = *target == '/' ? "/" : folder;
    } else if (!S_ISDIR(st.st_mode))
        return -ENOTDIR;
    else if (streq(name, ".") || streq(name, ".."))
        next = name[1] ? path_parent(brief, folder) : folder;
    memmove(folder, next, strlen(next) + 1);
    return 0;
}

/* Moves `*folder` along `text`. Links can make that 80,000 steps, so a step keeps no memory. */
static long walk(struct call *call, const char **folder, const char *text, int *budget)
{
    char *at = alloc(&call->cx, PATH_MAX, 1);
    (void)snprintf(at, PATH_MAX, "%s", *text == '/' ? "/" : *folder);
    *folder = at;
    long error = 0;
    while (!error && *(text += strspn(text, "/"))) {
        CTX(brief);
        error = step(call, &brief, at, &text, budget);
    }
    return error;
}

static int open_folder(struct call *call, const char *path)
{
    return hold(call, open_direct(AT_FDCWD, reach(call, path), O_PATH | O_DIRECTORY, 0));
}

/* Most paths hold no link and no "..", and then one call does it. */
static long enter(struct call *call, const char **folder, const char *text, int *budget)
{
    if (!strstr(text, "..")) {
        const char *plain = path_clean(&call->cx, path_join(&call->cx, *folder, text));
        int fd = open_folder(call, plain);
        if (fd >= 0 || (errno != ELOOP && errno != ENOTDIR)) {
            *folder = plain;
            return result_of(fd);
        }
    }
    long error = walk(call, folder, text, budget);
    return error ? error : result_of(open_folder(call, *folder));
}

static bool same_mount(int fd, const char *path)
{
    struct statx a, b;
    return statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &a) == 0 &&
           statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_MNT_ID, &b) == 0 &&
           a.stx_mnt_id == b.stx_mnt_id;
}

/* Names the object behind a link in /proc. The kernel's name for it counts only if it leads there
 * in the run's view too: an inherited descriptor may be from another root. */
static long locate_behind(struct call *call, int dir, const char *link, struct place *place)
{
    struct ctx *cx = &call->cx;
    *place = (struct place){.folder = -1, .exists = true};
    place->object = hold(call, openat(dir, link, O_PATH | O_CLOEXEC));
    const char *name = "";
    long error = place->object < 0 || fstat(place->object, &place->st) < 0
                     ? -errno
                     : read_link(call, AT_FDCWD, own_link(call, place->object), &name);
    if (error || !still_waiting(call))
        return error ? error : -ESRCH;
    if (*name != '/') {
        place->in_memory = S_ISFIFO(place->st.st_mode) || S_ISSOCK(place->st.st_mode);
        return 0;
    }
    struct stat named;
    OWNED int twin = open_direct(AT_FDCWD, name, O_PATH | O_NOFOLLOW, 0);
    if (twin >= 0 && fstat(twin, &named) == 0 && named.st_dev == place->st.st_dev &&
        named.st_ino == place->st.st_ino) {
        place->path = name;
        return 0;
    }
    /* Unlinked, or in a folder that has been closed since. The nearest folder must vouch for it. */
    const char *suffix = strrchr(name, ' ');
    if (suffix && streq(suffix, " (deleted)"))
        name = substring(cx, name, (size_t)(suffix - name));
    const char *folder = path_parent(cx, name);
    while (!streq(folder, "/") && lstat(folder, &named) < 0)
        folder = path_parent(cx, folder);
    if (same_mount(place->object, folder))
        place->path = name;
    else
        place->in_memory = after(name, "/memfd:") && !place->st.st_nlink;
    return 0;
}

static const char *descriptor_link(struct call *call, int fd)
{
    return fd == AT_FDCWD ? format(&call->cx, "%d/cwd", call->thread)
                          : format(&call->cx, "%d/fd/%d", call->thread, fd);
}

long locate_descriptor(struct call *call, int fd, struct place *place)
{
    long error = locate_behind(call, AT_FDCWD, descriptor_link(call, fd), place);
    return error == -ENOENT ? -EBADF : error;
}

/* On T2, a folder of the run's stands in for /dev/shm. */
static const char *redirect_shm(struct call *call, const char *text)
{
    const char *rest = call->plan->shm ? after(text, "/dev/shm/") : NULL;
    return rest && *rest &&
                   !plan_may(&call->cx, call->plan, MAY_READ, path_clean(&call->cx, text)).allowed
               ? format(&call->cx, "%s/%s", call->plan->shm, rest)
               : text;
}

static long find_start(struct call *call, int dir, const char **folder)
{
    const char *link = descriptor_link(call, dir);
    long error = read_link(call, AT_FDCWD, link, folder);
    if (error)
        return error == -ENOENT ? -EBADF : error;
    return **folder == '/' ? check_named(link, *folder) : -ENOTDIR;
}

long locate(struct call *call, int dir, const char *text, enum final_link final,
            struct place *place)
{
    struct ctx *cx = &call->cx;
    const char *folder = "/";
    long error = !*text ? -ENOENT : *text == '/' ? 0 : find_start(call, dir, &folder);
    text = redirect_shm(call, text);
    for (int budget = MOST_LINKS; !error;) {
        size_t length = strlen(text);
        while (length && text[length - 1] == '/')
            length--;
        bool slash = text[length];
        const char *name = path_name(substring(cx, text, length));
        bool is_name = *name && !streq(name, ".") && !streq(name, "..");
        const char *way = is_name ? substring(cx, text, length - strlen(name)) : text;
        long fd = enter(call, &folder, way, &budget);
        if (fd < 0 || (!is_name && final <= LINK_ENTRY))
            return fd < 0 ? fd : -EINVAL;

        *place = (struct place){.path = is_name ? path_join(cx, folder, name) : folder,
                                .folder = (int)fd,
                                .name = is_name ? text + strlen(way) : ".",
                                .object = -1};
        if (final == LINK_UNSEEN)
            return 0;
        place->exists = fstatat(place->folder, is_name ? name : "", &place->st,
                                AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
        if (!place->exists)
            return errno == ENOENT ? 0 : -errno;
        if (!S_ISLNK(place->st.st_mode) || final == LINK_ENTRY || (final == LINK_STAY && !slash))
            return 0;
        if (reach(call, folder) != folder)
            return locate_behind(call, place->folder, place->name, place);
        if (streq(folder, "/proc") && (streq(name, "self") || streq(name, "thread-self")))
            text = format(cx, "%d", call->thread);
        else
            error = follow(call, place->path, &place->st, &budget, &text);
        text = slash ? format(cx, "%s/", text) : text;
    }
    return error;
}

long open_object(struct call *call, struct place *place)
{
    if (place->object < 0)
        place->object = hold(call, open_direct(place->folder, place->name, O_PATH | O_NOFOLLOW, 0));
    return place->object < 0 || fstat(place->object, &place->st) < 0 ? -errno : 0;
}
