#include "cage-warden/files/locate.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/denied_names.h"
#include "cage-warden/files/download_copies.h"
#include "cage-warden/files/missing.h"
#include "cage-warden/files/plain_paths.h"
#include "cage-warden/files/proc.h"
#include "cage-warden/files/redirect.h"
#include "cage-warden/files/way_listing.h"
#include "cage-warden/inner/runs.h"
#include "cage-warden/watch.h"

enum { MOST_LINKS = 40, SCOPED = RESOLVE_BENEATH | RESOLVE_IN_ROOT };

struct walk {
    struct call *call;
    const struct lookup *lookup;
    int folder; /* where it stands */
    char *path; /* of that folder, with no final slash, so "" for the root */
    size_t length;
    int links;
    int top; /* with SCOPED flags: the folder that it may not leave */
    size_t top_length;
    bool redirected;
};

bool is_plain_name(const char *name)
{
    size_t length = strcspn(name, "/");
    return length > 2 || strspn(name, ".") < length;
}

static const char *path_of(const struct walk *w)
{
    return w->length ? substring(&w->call->cx, w->path, w->length) : "/";
}

static bool is_at(const struct walk *w, const char *path)
{
    return w->length == strlen(path) && !memcmp(w->path, path, w->length);
}

/* Adds the names of `text`, in which none is "..", to the path. */
static long extend_path(struct walk *w, const char *text)
{
    for (size_t length; (length = strcspn(text += strspn(text, "/"), "/")); text += length) {
        if (length == 1 && *text == '.')
            continue;
        if (w->length + 1 + length > LONGEST_PATH)
            return -ENAMETOOLONG;
        w->path[w->length] = '/';
        memcpy(w->path + w->length + 1, text, length);
        w->length += 1 + length;
    }
    return 0;
}

static int open_step(const struct walk *w, int dir, const char *text, int flags)
{
    return open_resolving(dir, text, O_PATH | flags, 0,
                          RESOLVE_NO_SYMLINKS | (w->lookup->resolve & RESOLVE_NO_XDEV));
}

/* Takes over `folder`, which is -1 if opening it has just failed. */
static long move_to(struct walk *w, int folder)
{
    if (folder < 0)
        return -errno;
    fd_close(&w->folder);
    w->folder = folder;
    struct route *route = w->lookup->route;
    struct statx st;
    long error = route ? examine(folder, "", &st) : 0;
    if (route && !error)
        PUSH(&w->call->cx, route->folders, id_of(&st));
    return error;
}

static void note_translation(const struct walk *w)
{
    if (w->lookup->route)
        w->lookup->route->translated = true;
}

static long jump_to(struct walk *w, const struct place *place)
{
    if (!S_ISDIR(place->st.stx_mode))
        return -ENOTDIR;
    if (!place->path)
        return -EACCES;
    if (place->redirected) {
        note_translation(w);
        w->redirected = true;
    }
    w->length = 0;
    long error = extend_path(w, place->path);
    return error ? error : move_to(w, fcntl(place->object, F_DUPFD_CLOEXEC, 0));
}

static bool may_redirect(const struct walk *w)
{
    return !(w->lookup->resolve & SCOPED);
}

/* `folder` is one of those of redirect.h, or NULL to stay. */
static long redirect_to(struct walk *w, const char *folder)
{
    if (!folder || !may_redirect(w))
        return 0;
    note_translation(w);
    w->redirected = true;
    w->length = 0;
    long error = extend_path(w, folder);
    return error ? error : move_to(w, open_direct(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0));
}

static long redirect_for_name(struct walk *w, const char *name)
{
    if (!is_plain_name(name))
        return 0;
    CTX(cx);
    const char *path = format(&cx, "%.*s/%s", (int)w->length, w->path, name);
    return redirect_to(w, redirected_parent(w->call->plan, path));
}

static bool share_a_mount(int a, int b)
{
    struct statx first, second;
    return !examine(a, "", &first) && !examine(b, "", &second) &&
           first.stx_mnt_id == second.stx_mnt_id;
}

static long jump_to_root(struct walk *w)
{
    unsigned resolve = w->lookup->resolve;
    if (resolve & RESOLVE_BENEATH)
        return -EXDEV;
    OWNED int root = resolve & RESOLVE_IN_ROOT ? fcntl(w->top, F_DUPFD_CLOEXEC, 0)
                                               : open("/", O_PATH | O_CLOEXEC);
    if (root >= 0 && w->folder >= 0 && resolve & RESOLVE_NO_XDEV && !share_a_mount(root, w->folder))
        return -EXDEV;
    w->length = w->top_length;
    return move_to(w, fd_take(&root));
}

/* For a folder that ".." led to. What it was reached from may have been moved since we entered
 * that, so its path is asked of the kernel. */
static long jump_up_to(struct walk *w, int folder)
{
    struct call brief = {.plan = w->call->plan};
    struct place place;
    long error = locate_behind(&brief, AT_FDCWD, own_link(&brief, folder), &place);
    if (!error)
        error = jump_to(w, &place);
    ctx_free(&brief.cx);
    return error;
}

/* A link in a process's entry leads to an object, and not to a path. Nothing is renamed there. */
static bool is_in_process_entry(const struct walk *w)
{
    w->path[w->length] = '\0';
    return process_of(w->path) != 0;
}

static long climb(struct walk *w)
{
    unsigned resolve = w->lookup->resolve;
    const struct plan *plan = w->call->plan;
    w->path[w->length] = '\0';
    bool leaves_stand_in = w->redirected || lies_in_home_files(plan, w->path);
    long error = leaves_stand_in ? redirect_to(w, stood_in_for(plan, w->path)) : 0;
    if (error)
        return error;
    OWNED int parent = open_step(w, w->folder, w->length == w->top_length ? "." : "..", 0);
    if (parent < 0)
        return -errno;
    if (w->length == w->top_length)
        return resolve & RESOLVE_BENEATH ? -EXDEV : 0;
    if (!(resolve & SCOPED) && !is_in_process_entry(w))
        return jump_up_to(w, parent);

    w->length = (size_t)((char *)memrchr(w->path, '/', w->length) - w->path);
    /* Down from the top again, in case this folder has been moved out from under it. */
    if (resolve & SCOPED) {
        CTX(cx);
        const char *names =
            format(&cx, ".%.*s", (int)(w->length - w->top_length), w->path + w->top_length);
        return move_to(w, open_step(w, w->top, names, O_DIRECTORY));
    }
    /* A process's entry may have been taken from the real /proc, which is not the run's. */
    if (is_at(w, "/proc"))
        return move_to(w, open_direct(AT_FDCWD, "/proc", O_PATH, 0));
    return move_to(w, fd_take(&parent));
}

static bool is_member(const struct walk *w, pid_t pid)
{
    return pid == w->call->thread || is_in_callers_run(w->call, pid);
}

static long count_link(struct walk *w)
{
    return ++w->links > MOST_LINKS || w->lookup->resolve & RESOLVE_NO_SYMLINKS ? -ELOOP : 0;
}

/* An entry of a thread also shows the process's other threads, which stay when that thread has gone
 * and a member has its id. So the walk's folder is found anew, in an entry that we hold from before
 * the tag is read. */
static int reopen_in_member(const struct walk *w)
{
    struct call *call = w->call;
    pid_t pid = process_of(w->path);
    OWNED int entry = open_direct(AT_FDCWD, format(&call->cx, "%d", pid), O_PATH, 0);
    if (entry < 0 || !is_in_callers_run(call, pid))
        return -1;
    const char *rest = strchrnul(w->path + strlen("/proc/"), '/');
    return open_direct(entry, format(&call->cx, ".%s", rest), O_PATH, 0);
}

static long follow_process_link(struct walk *w, const char *name, struct place *place)
{
    unsigned resolve = w->lookup->resolve;
    note_translation(w);
    if (count_link(w) || resolve & RESOLVE_NO_MAGICLINKS)
        return -ELOOP;
    if (resolve & (SCOPED | RESOLVE_NO_XDEV))
        return -EXDEV;
    OWNED int folder = reopen_in_member(w);
    return folder < 0 ? -EACCES : locate_behind(w->call, folder, name, place);
}

/* With fs.protected_symlinks, the kernel would not follow a stranger's link in a shared folder. */
static bool is_strangers_link(const struct walk *w, const struct statx *link)
{
    struct statx folder;
    return link->stx_uid != w->call->plan->facts->uid && !examine(w->folder, "", &folder) &&
           folder.stx_mode & S_ISVTX && folder.stx_mode & S_IWOTH &&
           folder.stx_uid != link->stx_uid;
}

static long read_target(struct walk *w, int link, const char *name, const struct statx *st,
                        const char **target)
{
    struct call *call = w->call;
    if (count_link(w))
        return -ELOOP;
    if (!still_waiting(call)) /* links can make a walk long */
        return -ESRCH;
    if (is_strangers_link(w, st))
        return -EACCES;
    /* In a second mount of procfs, we would read our own links. */
    if (is_on_procfs(link, st) && !path_within(path_of(w), "/proc"))
        return -EACCES;
    if (call->plan->read_traps & TRAP_TO_HIDE) {
        const char *path = path_join(&call->cx, path_of(w), name);
        if (rights_denied_at(&call->plan->rules, path) & MAY_READ)
            return deny_path(call, w->lookup->right, path,
                             rules_may(&call->cx, &call->plan->rules, MAY_READ, path));
    }
    if (!is_at(w, "/proc") || !(streq(name, "self") || streq(name, "thread-self")))
        return read_link(call, link, "", target);
    note_translation(w);
    *target = streq(name, "self")
                  ? format(&call->cx, "%d", caller_process(call))
                  : format(&call->cx, "%d/task/%d", caller_process(call), call->thread);
    return 0;
}

static long enter(struct walk *w, const char *names);

/* Takes the first name off `*text`, and moves there. */
static long step(struct walk *w, const char **text)
{
    CTX(cx);
    const char *name = substring(&cx, *text, strcspn(*text, "/"));
    *text += strlen(name);
    if (streq(name, ".."))
        return climb(w);
    long error = redirect_for_name(w, name);
    if (error)
        return error;

    copy_download(w->call, w->folder, format(&cx, "%.*s/%s", (int)w->length, w->path, name));

    /* The run's /proc shows a process only once it has started a program. */
    long long pid;
    bool from_real_proc =
        is_at(w, "/proc") && parse_number(name, 1, INT_MAX, &pid) && is_member(w, (pid_t)pid);
    OWNED int next = open_step(w, from_real_proc ? AT_FDCWD : w->folder, name, O_NOFOLLOW);
    if (next < 0)
        return -errno;
    struct statx st;
    if ((error = examine(next, "", &st)))
        return error;
    if (S_ISDIR(st.stx_mode)) {
        error = extend_path(w, name);
        /* Opened as a folder, so that an automount happens. */
        bool automounts = st.stx_attributes & STATX_ATTR_AUTOMOUNT;
        return error ? error
                     : move_to(w, automounts ? open_step(w, w->folder, name, O_DIRECTORY)
                                             : fd_take(&next));
    }
    if (!S_ISLNK(st.stx_mode))
        return -ENOTDIR;
    if (is_in_process_entry(w)) {
        struct place behind;
        error = follow_process_link(w, name, &behind);
        return error ? error : jump_to(w, &behind);
    }
    const char *target = "";
    if ((error = read_target(w, next, name, &st, &target)))
        return error;
    return enter(w, target);
}

static bool needs_single_steps(const struct walk *w, const char *names)
{
    if (w->redirected && strstr(names, ".."))
        return true;
    CTX(cx);
    if (*names != '/')
        names = format(&cx, "%.*s/%s", (int)w->length, w->path, names);
    const struct plan *plan = w->call->plan;
    return names_redirection(plan, names) || concerns_downloads(plan, names);
}

/* openat2's other flags concern only links. */
static bool limits_way(const struct walk *w)
{
    return w->lookup->resolve & (SCOPED | RESOLVE_NO_XDEV);
}

/* Most paths hold no link, and then one call does it. Returns -ELOOP for the others. */
static long enter_at_once(struct walk *w, const char *names)
{
    bool absolute = *names == '/', climbs = strstr(names, "..");
    if (w->lookup->route || (limits_way(w) && (absolute || climbs)) ||
        (climbs && is_in_process_entry(w)))
        return -ELOOP;
    if (needs_single_steps(w, names))
        return -ELOOP;
    OWNED int folder = open_step(w, absolute ? AT_FDCWD : w->folder, names, O_DIRECTORY);
    if (folder < 0) /* single steps tell which folder is closed */
        return errno == EACCES ? -ELOOP : -errno;
    if (climbs)
        return jump_up_to(w, folder);
    if (absolute)
        w->length = 0;
    long error = extend_path(w, names);
    return error ? error : move_to(w, fd_take(&folder));
}

static long enter(struct walk *w, const char *names)
{
    bool is_plain = !w->lookup->resolve && !w->lookup->route;
    const char *past = is_plain ? past_link_in_root(w->call, names) : names;
    if (past != names && strlen(past) < PATH_MAX) { /* it saves single steps */
        if (count_link(w))
            return -ELOOP;
        names = past;
    }
    const char *own = redirected_home_path(&w->call->cx, w->call->plan, names);
    if (own && !w->lookup->resolve && strlen(own) < PATH_MAX) { /* and so does this */
        note_translation(w);
        w->redirected = true;
        names = own;
    }
    long error = enter_at_once(w, names);
    if (error != -ELOOP)
        return error;
    error = *names == '/' ? jump_to_root(w) : 0;
    while (!error && *(names += strspn(names, "/")))
        error = step(w, &names);
    return error;
}

static struct place place_in(const struct walk *w, const char *path, const char *name)
{
    return (struct place){.path = path, .folder = w->folder, .name = name, .object = -1};
}

/* Sets the place of the last name in `text`, and moves into its folder. */
static long enter_folder_of(struct walk *w, const char *text, struct place *place)
{
    struct ctx *cx = &w->call->cx;
    size_t end = strlen(text);
    while (end && text[end - 1] == '/')
        end--;
    const char *name = path_name(substring(cx, text, end));
    size_t start = end - strlen(name);
    char *names = substring(cx, text, start + 1);
    names[start] = end ? '.' : '/'; /* so the folder must be searchable, as the kernel asks */

    long error = enter(w, names);
    if (!error)
        error = redirect_for_name(w, name);
    if (!error)
        *place = place_in(w, path_join(cx, path_of(w), name), text + start);
    return error;
}

/* For a path that ends in ".", ".." or "/". */
static long take_folder(struct walk *w, struct place *place)
{
    long error = after(place->name, "..") ? climb(w) : 0;
    if (!error)
        error = redirect_to(w, stand_in_for(w->call->plan, path_of(w)));
    if (error)
        return error;
    *place = (struct place){.path = path_of(w), .folder = -1, .object = w->folder, .exists = true};
    return examine(place->object, "", &place->st);
}

static bool is_mount_point(const struct place *place)
{
    struct statx folder;
    return examine(place->folder, "", &folder) || folder.stx_mnt_id != place->st.stx_mnt_id;
}

/* The walk stands in the folder of `place`. */
static long find_last_name(struct walk *w, struct place *place)
{
    struct call *call = w->call;
    const struct lookup *lookup = w->lookup;
    for (;;) {
        if (!is_plain_name(place->name))
            return take_folder(w, place);
        bool slash = strchr(place->name, '/');
        if (slash && lookup->creates)
            return -EISDIR;
        bool wants_new_name = lookup->creates && lookup->last == LAST_STAY;
        if (!wants_new_name)
            copy_download(call, w->folder, place->path);
        long error = look_at(call, place);
        if (error || !place->exists)
            return error;
        if (lookup->resolve & RESOLVE_NO_XDEV && is_mount_point(place))
            return -EXDEV;
        if (S_ISDIR(place->st.stx_mode) && may_redirect(w) &&
            stand_in_for(call->plan, place->path)) {
            error = redirect_to(w, place->path);
            return error ? error : take_folder(w, place);
        }
        if (!S_ISLNK(place->st.stx_mode) || (lookup->last == LAST_STAY && !slash))
            return 0;

        const char *name = path_name(place->path);
        if (is_in_process_entry(w)) {
            const char *link_path = place->path;
            error = follow_process_link(w, name, place);
            place->link = link_path;
            return !error && slash && !S_ISDIR(place->st.stx_mode) ? -ENOTDIR : error;
        }
        OWNED int link = open_direct(w->folder, name, O_PATH | O_NOFOLLOW, 0);
        struct statx st;
        const char *text = place->name;
        /* If it is a link no more, look again. That counts as a link, so it ends. */
        if (link < 0 || examine(link, "", &st) || !S_ISLNK(st.stx_mode))
            error = count_link(w);
        else if (!(error = read_target(w, link, name, &st, &text)) && slash)
            text = format(&call->cx, "%s/", text);
        if (error || (error = enter_folder_of(w, text, place)))
            return error;
    }
}

static long begin(struct walk *w)
{
    const struct lookup *lookup = w->lookup;
    if (!*lookup->text)
        return -ENOENT;
    if (*lookup->text == '/' && !(lookup->resolve & RESOLVE_IN_ROOT))
        return 0;
    struct place start;
    long error = locate_descriptor(w->call, lookup->dir, &start);
    if (error || (error = jump_to(w, &start)))
        return error;
    if (lookup->route)
        lookup->route->start = start.object;
    if (lookup->resolve & SCOPED) {
        w->top = start.object;
        w->top_length = w->length;
    }
    return 0;
}

static long enter_first_folder(struct walk *w, struct place *place)
{
    const struct lookup *lookup = w->lookup;
    unsigned moves = count_folder_moves();
    if (!lookup->route && !lookup->resolve &&
        name_plain_path(w->call, lookup->dir, lookup->text, w->path)) {
        w->folder = open_plain_folder(w->path);
        if (*lookup->text != '/' && has_folder_moved_since(moves))
            fd_close(&w->folder);
    }
    if (w->folder < 0) {
        long error = begin(w);
        return error ? error : enter_folder_of(w, lookup->text, place);
    }
    const char *path = substring(&w->call->cx, w->path, strlen(w->path)), *name = path_name(path);
    w->length = (size_t)(name - 1 - path);
    *place = place_in(w, path, name);
    return 0;
}

static void note_miss(struct call *call, const struct lookup *lookup)
{
    call->miss = (struct miss){lookup->dir, lookup->text, lookup->right,
                               .entry = lookup->last == LAST_ENTRY, .creates = lookup->creates};
}

long locate(struct call *call, struct lookup lookup, struct place *place)
{
    CTX(cx);
    struct walk w = {call, &lookup, .folder = -1, .path = reserve(&cx, LONGEST_PATH + 1, 1)};
    long error = enter_first_folder(&w, place);
    if (!error && lookup.last != LAST_ENTRY)
        error = find_last_name(&w, place);
    if (!error && place->path && lies_among_listings(call->plan, place->path))
        error = -ENOENT;
    place->redirected = w.redirected;
    if (error == -EACCES && w.folder >= 0 && looks_missing(call, path_of(&w)))
        error = -ENOENT;
    hold(call, w.folder);
    if (error == -ENOENT || (!error && lookup.last != LAST_ENTRY && !place->exists))
        note_miss(call, &lookup);
    return error;
}

long look_at_existing(struct call *call, int dir, const char *text, struct place *place)
{
    long error = look_at(call, place);
    if (error || place->exists)
        return error;
    note_miss(call, &(struct lookup){dir, text, LAST_ENTRY, .right = MAY_WRITE});
    return -ENOENT;
}

long locate_object(struct call *call, struct lookup lookup, struct place *place)
{
    /* A link may have taken the name since we looked, and must then be followed in its turn. */
    for (int tries = 0; tries < MOST_LINKS; tries++) {
        long error = locate(call, lookup, place);
        if (error || !place->exists)
            return error ? error : -ENOENT;
        bool was_link = S_ISLNK(place->st.stx_mode);
        if ((error = open_object(call, place)) || was_link || !S_ISLNK(place->st.stx_mode))
            return error;
    }
    return -ELOOP;
}
