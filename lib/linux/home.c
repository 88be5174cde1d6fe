#include "linux/home.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/helpers.h"
#include "linux/kernel.h"
#include "linux/scratch.h"
#include "plan/host.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

enum { BYTE_IN_USE, BYTE_CHANGING, BYTE_FIRST_PIN };
enum { MOST_TRIES = 100, MOST_REMOVED = 250 };

static bool set_lock(int lock, int command, short type, off_t byte)
{
    struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(lock, command, &range)) == 0;
}

/* By another run. A length of 0 has no end. */
static bool is_any_locked(int lock, off_t start, off_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return fcntl(lock, F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

static bool is_locked(int lock, off_t byte)
{
    return is_any_locked(lock, byte, 1);
}

static bool unlock_all(int lock)
{
    return fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}) == 0;
}

/* cagectl home prune goes by this time. */
static void note_use(int lock)
{
    futimens(lock, NULL);
}

static off_t pin_of(const struct stat *st)
{
    return BYTE_FIRST_PIN + (off_t)(st->st_ino & INT64_MAX / 2);
}

bool home_take(int lock)
{
    return set_lock(lock, F_OFD_SETLK, F_WRLCK, BYTE_IN_USE);
}

void home_share(int lock)
{
    set_lock(lock, F_OFD_SETLK, F_RDLCK, BYTE_IN_USE);
}

bool home_is_in_use(int lock)
{
    return is_locked(lock, BYTE_IN_USE);
}

bool home_was_removed(int lock)
{
    struct stat st;
    return fstat(lock, &st) < 0 || !st.st_nlink;
}

/* The last run of an empty home may remove it at any step before we have the lock. */
static int open_lock(struct ctx *cx, int store, const char *id)
{
    const int flags = O_RDWR | O_APPEND | O_CREAT;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (mkdirat(store, id, S_IRWXU) < 0 && errno != EEXIST)
            return -1;
        OWNED int lock = open_direct(store, path_join(cx, id, "lock"), flags, S_IRUSR | S_IWUSR);
        if (lock < 0 && errno == ENOENT)
            continue;
        if (lock < 0 || !set_lock(lock, F_OFD_SETLKW, F_RDLCK, BYTE_IN_USE))
            return -1;
        if (!home_was_removed(lock))
            return fd_take(&lock);
    }
    return -1;
}

static bool make_files(struct ctx *cx, int store, const struct home_facts *home)
{
    if (mkdirat(store, path_join(cx, home->id, "files"), S_IRWXU) < 0)
        return errno == EEXIST;
    OWNED int owner = open_direct(store, path_join(cx, home->id, "owner"),
                                  O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    return owner >= 0 && write_past_limit(owner, home->owner, strlen(home->owner));
}

static bool open_kept(struct ctx *cx, const struct home_facts *found, struct open_home *home)
{
    home->store = open_direct(AT_FDCWD, found->store, O_PATH | O_DIRECTORY, 0);
    if (home->store < 0 && errno == ENOENT && make_private_folder(cx, found->store))
        home->store = open_direct(AT_FDCWD, found->store, O_PATH | O_DIRECTORY, 0);
    if (home->store >= 0 && !is_ours_alone(home->store))
        return fail(cx, "system", "%s must be yours alone; check what it holds, then chmod 700 it",
                    found->store);
    if (home->store >= 0)
        home->lock = open_lock(cx, home->store, found->id);
    if (home->lock < 0 || !make_files(cx, home->store, found))
        return fail_errno(cx, "cannot keep a home in %s (XDG_STATE_HOME moves it)", found->store);
    note_use(home->lock);
    return true;
}

bool home_open(struct ctx *cx, const struct plan *plan, struct open_home *home)
{
    if (plan->home.use != HOME_KEPT)
        return true;
    mode_t mask = umask(0);
    bool opened = open_kept(cx, &plan->facts->private_home, home);
    umask(mask);
    return opened;
}

/* A record in `lock` is one of these letters, the path from the store, and a NUL. */
static char letter_of(bool is_folder, bool is_link)
{
    if (is_folder)
        return 'd';
    return is_link ? 'l' : 'f';
}

static char letter_for(const struct home_entry *entry)
{
    return letter_of(entry->type == NODE_FOLDER, entry->type == NODE_LINK);
}

static bool add_record(int lock, const char *record)
{
    return write_past_limit(lock, record, strlen(record) + 1);
}

static bool leads_to_target(struct ctx *cx, const struct home_entry *entry)
{
    const char *target = host_view.read_link(cx, entry->own);
    return target && streq(target, entry->target);
}

struct placing {
    struct ctx *cx;
    struct open_home home;
    const char *unique_name;
};

static int make_placeholder(int dir, const char *path, const struct home_entry *entry)
{
    if (entry->type == NODE_FOLDER)
        return mkdirat(dir, path, S_IRWXU);
    if (entry->type == NODE_LINK)
        return symlinkat(entry->target, dir, path);
    return mknodat(dir, path, S_IFREG | S_IRUSR, 0);
}

static bool note_placeholder(const struct placing *p, const char *path,
                             const struct home_entry *entry)
{
    return p->home.lock < 0 ||
           add_record(p->home.lock, format(p->cx, "%c%s", letter_for(entry), path));
}

static bool serves_for(const struct placing *p, const struct home_entry *entry,
                       const struct stat *st)
{
    if (entry->type == NODE_FOLDER)
        return S_ISDIR(st->st_mode);
    if (entry->type != NODE_LINK)
        return !S_ISDIR(st->st_mode) && !S_ISLNK(st->st_mode);
    if (!S_ISLNK(st->st_mode))
        return false;
    /* If the host's link has changed, a run that began before keeps the old one in place. */
    return leads_to_target(p->cx, entry) || is_locked(p->home.lock, pin_of(st));
}

static bool pin(const struct placing *p, const char *path, const struct stat *st)
{
    bool is_closed = S_ISDIR(st->st_mode) && (st->st_mode & S_IRWXU) != S_IRWXU;
    if (is_closed && fchmodat(p->home.store, path, (st->st_mode & ALLPERMS) | S_IRWXU, 0) < 0)
        return false;
    return p->home.lock < 0 || set_lock(p->home.lock, F_OFD_SETLK, F_RDLCK, pin_of(st));
}

/* No link is on the way, as each folder above is pinned. Other runs can still add names. */
static bool place_entry(const struct placing *p, const char *path, const struct home_entry *entry)
{
    int dir = p->home.store;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        bool is_new = make_placeholder(dir, path, entry) == 0;
        if (is_new ? !note_placeholder(p, path, entry) : errno != EEXIST)
            return false;
        struct stat st;
        if (fstatat(dir, path, &st, AT_SYMLINK_NOFOLLOW) < 0)
            return false;
        if (is_new || serves_for(p, entry, &st))
            return pin(p, path, &st);
        if (is_locked(p->home.lock, pin_of(&st)))
            break;
        const char *aside = format(p->cx, "%s.%s-%d", path, p->unique_name, tries);
        if (renameat(dir, path, dir, aside) < 0)
            return false;
    }
    errno = EBUSY;
    return false;
}

/* It may have been filled or replaced since, and links put on the way. Returns false if it is still
 * mounted on, as after a launch that failed. */
static bool remove_placeholder(struct ctx *cx, int store, const char *record)
{
    const char *path = record + 1, *name = path_name(path);
    OWNED int folder = open_direct(store, substring(cx, path, (size_t)(name - path)), O_PATH, 0);
    struct stat st;
    if (folder < 0 || fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    if (*record != letter_of(S_ISDIR(st.st_mode), S_ISLNK(st.st_mode)))
        return true;
    if (S_ISREG(st.st_mode) && st.st_size)
        return true;
    int result = S_ISDIR(st.st_mode) ? remove_folder(folder, name) : unlinkat(folder, name, 0);
    return result == 0 || errno != EBUSY;
}

static strings read_records(struct ctx *cx, int lock)
{
    strings made = {0};
    size_t length = 0;
    const char *records =
        lseek(lock, 0, SEEK_SET) ? NULL : fd_read_all(cx, lock, SIZE_MAX, &length);
    for (size_t at = 0; records && at < length; at += strlen(records + at) + 1)
        if (strchr(records + at, '/'))
            PUSH(cx, made, records + at);
    return made;
}

static bool is_wanted(struct ctx *cx, const struct plan *plan, const char *record)
{
    const char *own = path_join(cx, plan->facts->private_home.store, record + 1);
    const struct home_entry *entry = home_entry_behind(&plan->home, own);
    if (!entry || entry->unlisted || *record != letter_for(entry))
        return false;
    return entry->type != NODE_LINK || leads_to_target(cx, entry);
}

/* In a home without pins: all but those that `plan` wants, which may be NULL. */
static void remove_placeholders(struct ctx *cx, struct open_home home, strings made,
                                const struct plan *plan)
{
    strings left = {0};
    for (size_t i = made.n; i--;) {
        bool stays = plan && is_wanted(cx, plan, made.at[i]);
        if (stays || !remove_placeholder(cx, home.store, made.at[i]))
            PUSH(cx, left, made.at[i]);
    }
    if (left.n == made.n || ftruncate(home.lock, 0) < 0)
        return;
    while (left.n)
        add_record(home.lock, left.at[--left.n]);
}

/* What an earlier run has left only saves work: place_entry judges and pins it like anything else
 * that it finds. The rest goes, unless another run may rely on it. Each run pins at least `files`,
 * and a launch that has no pin yet must wait for us. */
static void remove_stale_placeholders(struct ctx *cx, const struct plan *plan,
                                      struct open_home home)
{
    struct stat st;
    if (fstat(home.lock, &st) == 0 && st.st_size && !is_any_locked(home.lock, BYTE_FIRST_PIN, 0))
        remove_placeholders(cx, home, read_records(cx, home.lock), plan);
}

bool home_place_entries(struct ctx *cx, const struct plan *plan, struct open_home home)
{
    if (!plan->home.files)
        return true;
    const struct placing p = {cx, home, plan->facts->unique_name};
    bool is_kept = plan->home.use == HOME_KEPT;
    size_t skipped = is_kept ? strlen(plan->facts->private_home.store) + 1 : 0;
    if (is_kept && !set_lock(home.lock, F_OFD_SETLKW, F_WRLCK, BYTE_CHANGING))
        return fail_errno(cx, "cannot lock the private home");
    if (is_kept)
        remove_stale_placeholders(cx, plan, home);
    const struct home_entry *failed = NULL;
    EACH (entry, plan->home.entries)
        if (!failed && !entry->unlisted && !place_entry(&p, entry->own + skipped, entry))
            failed = entry;
    if (failed)
        set_system_error(cx, "cannot place %s in the private home", failed->path);
    if (is_kept)
        set_lock(home.lock, F_OFD_SETLK, F_UNLCK, BYTE_CHANGING);
    return !failed;
}

long home_allow_change(int lock, int folder, const char *name)
{
    if (lock < 0 || !set_lock(lock, F_OFD_SETLKW, F_RDLCK, BYTE_CHANGING))
        return -errno;
    struct stat st;
    if (fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    return is_locked(lock, pin_of(&st)) ? -EBUSY : 0;
}

void home_remove_rest(int store, const char *id)
{
    static const char *const names[] = {"linked", "owner", "lock"};
    CTX(cx);
    EACH_OF (name, names)
        unlinkat(store, path_join(&cx, id, *name), 0);
    remove_folder(store, id);
}

/* True only if `files` has more entries than placeholders were made in it. */
static bool holds_own_names(struct ctx *cx, int store, const char *files, const strings *made)
{
    size_t expected = 2; /* "." and ".." */
    EACH (record, *made)
        expected += streq(path_parent(cx, *record + 1), files);
    DIR *folder = fdopendir(open_direct(store, files, O_RDONLY | O_DIRECTORY, 0));
    if (!folder)
        return false;
    size_t found = 0;
    while (found <= expected && readdir(folder))
        found++;
    closedir(folder);
    return found > expected;
}

void home_close(struct open_home home, const char *id, const char *mount_point)
{
    CTX(cx);
    if (home.lock < 0)
        return;
    note_use(home.lock);
    /* We let go first, or two runs that end at once would each leave it to the other. */
    if (!unlock_all(home.lock) || !home_take(home.lock))
        return;
    strings made = read_records(&cx, home.lock);
    const char *files = path_join(&cx, id, "files");
    if (made.n <= MOST_REMOVED && !home_was_removed(home.lock) &&
        !holds_own_names(&cx, home.store, files, &made)) {
        if (mount_point) /* what our own namespace has mounted on cannot be removed */
            umount2(mount_point, MNT_DETACH | UMOUNT_NOFOLLOW);
        remove_placeholders(&cx, home, made, NULL);
        if (remove_folder(home.store, files) == 0)
            home_remove_rest(home.store, id);
    }
    unlock_all(home.lock);
}
