#include "cage-warden/files/place.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/way_listing.h"
#include "cage-warden/inner/verdicts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/xattr.h>

long examine(int dir, const char *name, struct statx *st)
{
    const int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
    const unsigned wanted = STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_UID | STATX_INO |
                            STATX_SIZE | STATX_MNT_ID | STATX_CTIME | STATX_BTIME;
    return result_of(statx(dir, name, flags, wanted, st));
}

long look_at(struct call *call, struct place *place)
{
    const char *name = substring(&call->cx, place->name, strcspn(place->name, "/"));
    long error = examine(place->folder, name, &place->st);
    place->exists = !error;
    return error == -ENOENT ? 0 : error;
}

long open_object(struct call *call, struct place *place)
{
    if (place->object >= 0)
        return 0;
    place->object = hold(call, open_direct(place->folder, place->name, O_PATH | O_NOFOLLOW, 0));
    return place->object < 0 ? -errno : examine(place->object, "", &place->st);
}

long read_link(struct call *call, int dir, const char *name, const char **target)
{
    char bytes[PATH_MAX];
    ssize_t length = readlinkat(dir, name, bytes, sizeof bytes);
    if (length < 0)
        return -errno;
    *target = substring(&call->cx, bytes, (size_t)length);
    return 0;
}

static const char *name_in(struct call *call, int parent, struct file_id folder)
{
    CTX(cx);
    folder_entries entries = host_view.list(&cx, format(&cx, "self/fd/%d", parent), SIZE_MAX);
    struct statx st;
    EACH (entry, entries)
        if (entry->type == NODE_FOLDER && !examine(parent, entry->name, &st) &&
            same_file(id_of(&st), folder))
            return format(&call->cx, "%s", entry->name);
    return NULL;
}

/* The kernel tells no path longer than PATH_MAX. So climb to a folder that it does name. */
static long name_deep_folder(struct call *call, int folder, const char **path)
{
    char *start = (char *)alloc(&call->cx, LONGEST_PATH + 1, 1) + LONGEST_PATH;
    size_t room = LONGEST_PATH - PATH_MAX;
    OWNED int at = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    const char *top = "";
    do {
        struct statx st;
        OWNED int parent = open_direct(at, "..", O_PATH | O_DIRECTORY, 0);
        const char *name = examine(at, "", &st) ? NULL : name_in(call, parent, id_of(&st));
        if (!name || strlen(name) >= room)
            return -ENAMETOOLONG;
        size_t length = strlen(name);
        room -= length + 1;
        start -= length + 1;
        (void)mempcpy(mempcpy(start, "/", 1), name, length);
        fd_close(&at);
        at = fd_take(&parent);
    } while (read_link(call, AT_FDCWD, own_link(call, at), &top));
    *path = format(&call->cx, "%s%s", top, start);
    return 0;
}

/* For a file there is no climbing, but the list of our mappings has room for any path. A line end
 * in a name would show as "\012", which is also a name. */
static long name_deep_file(struct call *call, int object, const char **path)
{
    OWNED int fd = open(own_link(call, object), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    void *mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED)
        return -ENAMETOOLONG;
    const char *maps = file_read_all(&call->cx, AT_FDCWD, "self/maps", SIZE_MAX);
    munmap(mapping, 1);
    const char *start = format(&call->cx, "\n%08" PRIxPTR "-", (uintptr_t)mapping);
    const char *line = maps ? strstr(format(&call->cx, "\n%s", maps), start) : NULL;
    const char *name = line ? strpbrk(line + 1, "/\n") : NULL;
    if (!name || *name != '/')
        return -ENAMETOOLONG;
    *path = substring(&call->cx, name, strcspn(name, "\n"));
    return strlen(*path) > LONGEST_PATH || strstr(*path, "\\012") ? -ENAMETOOLONG : 0;
}

/* Whether the nearest folder above `path` that we can reach lies on `mount`. */
static bool lies_on_mount(struct call *call, const char *path, uint64_t mount)
{
    char *folder = substring(&call->cx, path, strnlen(path, PATH_MAX - 1));
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        OWNED int fd = open_direct(AT_FDCWD, *folder ? folder : "/", O_PATH | O_DIRECTORY, 0);
        struct statx st;
        if (fd >= 0)
            return !examine(fd, "", &st) && st.stx_mnt_id == mount;
    }
    return false;
}

/* The kernel's path for an object counts only if it holds in the run's view too: an inherited
 * descriptor may come from another root. */
static void adopt_path(struct call *call, const char *path, struct place *place)
{
    struct statx named;
    int twin = hold(call, open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0));
    bool is_folder = S_ISDIR(place->st.stx_mode);
    if (twin >= 0 && !examine(twin, "", &named) && same_file(id_of(&named), id_of(&place->st))) {
        place->path = path;
        if (is_folder) /* so that what lies below it is the run's view too */
            place->object = twin;
        return;
    }
    /* It was removed or has just moved, or a folder above it is closed. */
    call->met_removed_name |= !is_folder;
    const char *suffix = strrchr(path, ' ');
    if (suffix && streq(suffix, " (deleted)") && !(is_folder && place->st.stx_nlink))
        path = substring(&call->cx, path, (size_t)(suffix - path));
    if (lies_on_mount(call, path, place->st.stx_mnt_id))
        place->path = path;
    else
        place->in_memory = after(path, "/memfd:") && !place->st.stx_nlink;
}

static long leave_listing(struct call *call, struct place *place)
{
    if (!place->path)
        return 0;
    const char *way = listed_way(call->plan, place->path);
    if (!way)
        return lies_among_listings(call->plan, place->path) ? -ENOENT : 0;
    place->path = way;
    place->redirected = true;
    place->object = hold(call, open_direct(AT_FDCWD, way, O_PATH | O_DIRECTORY, 0));
    return place->object < 0 ? -errno : examine(place->object, "", &place->st);
}

long locate_held(struct call *call, long fd, struct place *place)
{
    *place = (struct place){
        .folder = -1, .object = fd < 0 ? -1 : (int)fd, .exists = true, .by_descriptor = true};
    long error = fd < 0 ? fd : examine(place->object, "", &place->st);
    if (error)
        return error;
    const char *path = "";
    mode_t mode = place->st.stx_mode;
    error = read_link(call, AT_FDCWD, own_link(call, place->object), &path);
    if (error == -ENAMETOOLONG && S_ISDIR(mode))
        error = name_deep_folder(call, place->object, &path);
    else if (error == -ENAMETOOLONG && S_ISREG(mode))
        error = name_deep_file(call, place->object, &path);
    if (error)
        return error;
    if (*path == '/')
        adopt_path(call, path, place);
    else
        place->in_memory = S_ISFIFO(mode) || S_ISSOCK(mode);
    return leave_listing(call, place);
}

long locate_behind(struct call *call, int dir, const char *link, struct place *place)
{
    return locate_held(call, result_of(hold(call, openat(dir, link, O_PATH | O_CLOEXEC))), place);
}

long locate_descriptor(struct call *call, int fd, struct place *place)
{
    long error = locate_behind(call, AT_FDCWD, callers_link(call, fd), place);
    return error == -ENOENT ? -EBADF : error;
}

pid_t process_of(const char *path)
{
    const char *rest = after(path, "/proc/");
    return rest && *rest >= '1' && *rest <= '9' ? (pid_t)strtol(rest, NULL, 10) : 0;
}

struct verdict judge_place(struct call *call, enum right right, const struct place *place)
{
    if (!place->path)
        return (struct verdict){false, NULL, .class = CLASS_NONE};
    return caller_may(call, right, place->path);
}

bool is_guarded(struct call *call, const char *path)
{
    return rules_guard(&call->cx, &call->plan->rules, path);
}

struct verdict judge_renaming(struct call *call, const struct place *place, struct verdict so_far)
{
    if (!so_far.allowed || !S_ISSOCK(place->st.stx_mode) || in_scratch(so_far))
        return so_far;
    return judge_place(call, MAY_CONNECT, place);
}

/* Before Linux 6.13 it takes a slow lookup in /proc. */
static bool has_default_acl(struct call *call, int folder)
{
    static const char name[] = "system.posix_acl_default";
    const uint64_t no_value[2] = {0};
    long size = syscall(CALL_getxattrat, folder, ".", 0, name, no_value, sizeof no_value);
    if (size < 0 && errno != ENODATA)
        size = getxattr(own_link(call, folder), name, NULL, 0);
    return size > 0;
}

/* Where a folder has a default ACL, that takes the place of the umask. */
long creation_mode(struct call *call, int folder, mode_t wanted)
{
    unsigned long long mask = status_field(call, "Umask", 8);
    if (mask > ACCESSPERMS)
        return -ESRCH;
    if (wanted & mask && has_default_acl(call, folder))
        return wanted;
    return wanted & ~(mode_t)mask;
}
