#include "undo/seal.h"

#include "base/fd.h"
#include "base/text.h"
#include "linux/kernel.h"
#include "undo/bytes.h"
#include "undo/folders.h"
#include "undo/history.h"

#include <dirent.h>

/* A folder to look into: it was at `home` before the run, and is at `item` now. */
struct visit {
    struct item *item, *home;
    const struct original *folder; /* NULL if the run touched nothing in it */
};

/* Where an original was before the run, and whether a name for it has been seen since. */
struct whereabouts {
    struct item *home;
    bool has_entry, found;
};

struct seal {
    struct ctx *cx;
    struct sealing how;
    struct history *history;
    struct changes *changes;
    struct folders folders;
    VEC(struct whereabouts) where; /* by number */
    VEC(struct visit) visits;
    bool must_search, searches;   /* every folder, for the other names of a file */
    uint64_t device, device_then; /* of the present root: a restart can change its number */
};

static struct side side_of(const struct original *object)
{
    return (struct side){object->state, .object = object->number};
}

static struct original *identify(const struct seal *s, struct file_state state)
{
    struct original *object = history_find(s->history, &state);
    if (object || state.device != s->device)
        return object;
    state.device = s->device_then;
    return history_find(s->history, &state);
}

/* Something from outside lay in a folder that the run had made, so that folder must stay. */
static void adopt_folders(struct seal *s, const struct original *folder)
{
    for (; folder->made_by_run; folder = s->history->objects.at[folder->folder]) {
        struct item *home = s->where.at[folder->number].home;
        if (has_side(&home->before))
            return;
        home->before = side_of(folder);
    }
}

static void place_originals(struct seal *s)
{
    PUSH(s->cx, s->where, {.home = NULL});
    for (size_t number = 1; number < s->history->objects.n; number++) {
        const struct original *object = s->history->objects.at[number];
        struct item *home = NULL;
        if (object->name && object->folder) {
            home = item_in(s->cx, s->changes, s->where.at[object->folder].home, object->name);
        } else if (object->name) {
            home = item_at(s->cx, s->changes, object->name);
            home->before = side_of(object);
        }
        PUSH(s->cx, s->where, {.home = home});
    }
    for (size_t number = 1; number < s->where.n; number++) {
        const struct original *folder = s->history->objects.at[number];
        EACH (name, folder->names) {
            if (!name->original)
                continue;
            struct item *item = item_in(s->cx, s->changes, s->where.at[number].home, name->name);
            if (!folder->made_by_run || !has_side(&item->before))
                item->before = side_of(s->history->objects.at[name->original]);
            s->where.at[name->original].has_entry = true;
            adopt_folders(s, folder);
        }
    }
}

/* Sets the state of `after`, unless nothing is there. */
static long look_at(struct seal *s, int folder, const char *name, struct item *item)
{
    OWNED int fd = open_direct(folder, name, O_PATH | O_NOFOLLOW, 0);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return errno == ENOENT ? 0 : -errno;
    item->late = !S_ISDIR(st.st_mode) && time_order(st.st_ctim, s->how.ended) > 0;
    return state_read(s->cx, fd, &item->after.state);
}

static void note_found(struct seal *s, struct item *item, const struct original *object)
{
    struct whereabouts *where = &s->where.at[object->number];
    bool is_new_here = object->made_by_run && item->before.object != object->number;
    item->after.object = is_new_here ? 0 : object->number;
    if (S_ISDIR(object->state.mode) && !where->found)
        PUSH(s->cx, s->visits, {item, where->home, object});
    where->found = true;
}

static long look_at_touched(struct seal *s, const struct visit *visit, int fd, const char *name)
{
    struct stat st;
    if (fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    struct item *item = item_in(s->cx, s->changes, visit->item, name);
    long error = look_at(s, fd, name, item);
    const struct original *object = error ? NULL : identify(s, item->after.state);
    if (object)
        note_found(s, item, object);
    return error;
}

/* It has only moved along with its folder, or is another name of a file that was touched. */
static long look_at_untouched(struct seal *s, const struct visit *visit, int fd, const char *name)
{
    struct item *item = item_in(s->cx, s->changes, visit->item, name);
    struct item *home = item_in(s->cx, s->changes, visit->home, name);
    long error = look_at(s, fd, name, item);
    if (error || !has_side(&item->after))
        return error;
    const struct original *object = identify(s, item->after.state);
    if (!object) {
        struct file_state state = item->after.state;
        state.device = state.device == s->device ? s->device_then : state.device;
        object = history_add(s->cx, s->history, state);
        PUSH(s->cx, s->where, {.home = home});
    }
    if (!has_side(&home->before))
        home->before = side_of(object);
    note_found(s, item, object);
    return 0;
}

static long search_entry(struct seal *s, const struct visit *visit, int fd, const char *name)
{
    struct stat st;
    if (fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || st.st_dev != s->device)
        return 0;
    struct file_state state = {st.st_mode, .device = st.st_dev, .inode = st.st_ino};
    if (!S_ISDIR(st.st_mode))
        return identify(s, state) ? look_at_untouched(s, visit, fd, name) : 0;
    if (identify(s, state))
        return 0;
    /* A closed folder can be unlocked only once its mode is noted. */
    if ((S_IRUSR | S_IXUSR) & ~st.st_mode)
        return look_at_untouched(s, visit, fd, name);
    struct item *item = item_in(s->cx, s->changes, visit->item, name);
    PUSH(s->cx, s->visits, {item, item, NULL});
    return 0;
}

static void close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}

static long look_at_rest(struct seal *s, const struct visit *visit, int fd, bool moved)
{
    __attribute__((cleanup(close_listing))) DIR *listing = opendir(link_to(fd).text);
    if (!listing)
        return moved ? -errno : 0;
    long error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(listing));) {
        const struct item *item = item_find(s->changes, visit->item, entry->d_name);
        if (streq(entry->d_name, ".") || streq(entry->d_name, "..") ||
            (item && has_side(&item->after)))
            continue;
        error = moved ? look_at_untouched(s, visit, fd, entry->d_name)
                      : search_entry(s, visit, fd, entry->d_name);
    }
    return error;
}

static bool can_be_taken_apart(struct seal *s, const struct visit *visit)
{
    struct stat st;
    int fd = folder_open(&s->folders, visit->item);
    return fd >= 0 && fstat(fd, &st) == 0 && st.st_uid == geteuid();
}

/* A closed folder shows its attributes only while it is unlocked. Undo needs them to make anew one
 * that has only moved along, and that the run's log therefore lacks. */
static void read_attributes(struct seal *s, const struct visit *visit, int fd)
{
    struct side *after = &visit->item->after, *before = &visit->home->before;
    struct file_state unlocked;
    if (!attributes_unread(&after->state) || state_read(s->cx, fd, &unlocked))
        return;
    after->state.attributes = unlocked.attributes;
    if (before->object == after->object && attributes_unread(&before->state))
        before->state.attributes = unlocked.attributes;
}

static long visit_folder(struct seal *s, const struct visit *visit)
{
    const struct original *folder = visit->folder;
    bool is_new = folder && folder->made_by_run, moved = !is_new && visit->item != visit->home;
    bool touched = folder && folder->names.n;
    if (moved && !touched && !(s->searches && can_be_taken_apart(s, visit))) {
        visit->item->after.whole = visit->home->before.whole = true;
        return 0;
    }
    bool lists = moved || (s->searches && !is_new);
    if (!touched && !lists)
        return 0;
    int fd = s->how.may_unlock
                 ? folder_unlock(&s->folders, visit->item, lists ? S_IRUSR | S_IXUSR : S_IXUSR)
                 : folder_open(&s->folders, visit->item);
    if (fd < 0)
        return touched || moved ? fd : 0;
    read_attributes(s, visit, fd);
    long error = 0;
    for (size_t i = 0; touched && !error && i < folder->names.n; i++)
        error = look_at_touched(s, visit, fd, folder->names.at[i].name);
    return error || !lists ? error : look_at_rest(s, visit, fd, moved);
}

static bool visit_pending(struct seal *s, const struct item *item, long error)
{
    while (!error && s->visits.n) {
        struct visit visit = s->visits.at[--s->visits.n];
        error = visit_folder(s, &visit);
        item = visit.item;
        folders_rest(&s->folders);
    }
    errno = (int)-error;
    return !error || fail_errno(s->cx, "cannot look into %s", item_path(s->cx, item));
}

static bool visit_root(struct seal *s, struct item *item, const struct original *root)
{
    int fd =
        s->how.may_unlock ? folder_unlock(&s->folders, item, 0) : folder_open(&s->folders, item);
    long error = fd < 0 ? fd : state_read(s->cx, fd, &item->after.state);
    s->searches = s->must_search && strings_have(s->how.trees, root->name);
    s->device = item->after.state.device;
    s->device_then = root->state.device;
    if (!error)
        note_found(s, item, root);
    return visit_pending(s, item, error);
}

/* For a writable tree in which the run touched no name. */
static bool search_tree(struct seal *s, struct item *tree)
{
    int fd = tree->parent && !has_side(&tree->after) ? folder_open(&s->folders, tree->parent) : -1;
    struct stat st;
    if (fd < 0 || fstatat(fd, tree->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    s->searches = true;
    s->device = s->device_then = st.st_dev;
    struct visit parent = {tree->parent, tree->parent, NULL};
    return visit_pending(s, tree, search_entry(s, &parent, fd, tree->name));
}

/* Outer roots come first, so that a closed folder is looked at before it is unlocked. */
static bool survey(struct seal *s)
{
    if (!history_read(s->cx, s->how.folder, s->history))
        return false;
    place_originals(s);
    for (size_t i = 0, placed = s->changes->items.n; i < placed; i++) {
        struct item *item = s->changes->items.at[i];
        const struct original *object = s->history->objects.at[item->before.object];
        bool is_root =
            object && object->name && !object->folder && !s->where.at[object->number].has_entry;
        if (is_root && !visit_root(s, item, object))
            return false;
    }
    EACH (tree, *s->how.trees)
        if (s->must_search && !search_tree(s, item_at(s->cx, s->changes, *tree)))
            return false;
    return true;
}

/* Such a file has names that the run did not touch. They may show changed bytes, and the lost names
 * are to be linked to them again. */
static bool misses_linked_file(const struct seal *s)
{
    for (size_t number = 1; number < s->where.n; number++) {
        const struct original *object = s->history->objects.at[number];
        if (!S_ISDIR(object->state.mode) && object->state.names > 1 &&
            !(object->marks & MARK_GONE) && !s->where.at[number].found)
            return true;
    }
    return false;
}

static bool has_kept_bytes(struct seal *s, const struct original *object)
{
    struct original_name name = original_name(object->number);
    struct stat st;
    if (!S_ISREG(object->state.mode) || fstatat(s->how.folder, name.text, &st, 0) < 0)
        return false;
    /* It was linked for a removal that never came. */
    bool is_live_file =
        st.st_nlink > 1 && st.st_ino == object->state.inode && s->where.at[object->number].found;
    if (is_live_file && s->how.may_unlock)
        unlinkat(s->how.folder, name.text, 0);
    return !is_live_file;
}

static bool has_bytes_of(struct seal *s, const struct item *item, const struct original *object)
{
    if (object->state.size != item->after.state.size)
        return false;
    OWNED int kept = open_to_read(s->how.folder, original_name(object->number).text);
    OWNED int now = open_to_read(folder_open(&s->folders, item->parent), item->name);
    folders_rest(&s->folders);
    return same_bytes(kept, now);
}

/* The log has the attributes of a closed file, so only a look tells whether they have changed. It
 * comes after the survey, as it sets the time by which that finds later changes. */
static void read_closed(struct seal *s, struct item *item)
{
    struct file_state *state = &item->after.state;
    if (!s->how.may_unlock || !item->parent || !item->after.object || !attributes_unread(state) ||
        attributes_unread(&s->history->objects.at[item->after.object]->state))
        return;
    int folder = folder_unlock(&s->folders, item->parent, S_IXUSR);
    OWNED int fd = open_direct(folder, item->name, O_PATH | O_NOFOLLOW, 0);
    struct stat st;
    if (fstat(fd, &st) == 0 && st.st_dev == state->device && st.st_ino == state->inode)
        state_read_closed(s->cx, fd, state);
    folders_rest(&s->folders);
}

/* What differs in a folder that the run did not itself set is the doing of others. */
static void settle_folder(struct item *item, uint8_t marks)
{
    struct file_state *before = &item->before.state, after = item->after.state;
    if (marks & MARK_ALTERED)
        return;
    if (marks & MARK_ENTRIES) {
        after.accessed = before->accessed;
        after.modified = before->modified;
    }
    *before = after;
}

static void settle(struct seal *s)
{
    bool *kept = alloc(s->cx, s->where.n, sizeof *kept);
    for (size_t number = 1; number < s->where.n; number++)
        kept[number] = has_kept_bytes(s, s->history->objects.at[number]);
    EACH (each, s->changes->items) {
        struct item *item = *each;
        uint32_t old = item->before.object, now = item->after.object, origin = now ? now : old;
        item->kept = kept[old];
        read_closed(s, item);
        if (S_ISREG(item->after.state.mode) && kept[origin])
            item->rewritten = !has_bytes_of(s, item, s->history->objects.at[origin]);
        if (S_ISDIR(item->before.state.mode) && old == now)
            settle_folder(item, s->history->objects.at[old]->marks);
        /* The run keeps what it removes, so a program outside has removed this one. */
        if (S_ISREG(item->before.state.mode) && !kept[old] && !s->where.at[old].found) {
            item->before = (struct side){0};
            if (!now)
                item->after = (struct side){0};
        }
    }
    s->changes->objects = (uint32_t)s->where.n - 1;
}

static struct seal seal_begin(struct ctx *cx, struct sealing sealing)
{
    return (struct seal){cx, sealing, alloc(cx, 1, sizeof(struct history)), changes_new(cx),
                         .folders = {cx, .root = sealing.root, .journal = sealing.journal}};
}

struct changes *seal_find(struct ctx *cx, struct sealing sealing)
{
    struct seal s = seal_begin(cx, sealing);
    bool found = survey(&s);
    if (found && misses_linked_file(&s)) {
        folders_end(&s.folders);
        s = seal_begin(cx, sealing);
        s.must_search = true;
        found = survey(&s);
    }
    if (found)
        settle(&s);
    folders_end(&s.folders);
    return found ? s.changes : NULL;
}

bool seal_store(struct ctx *cx, int folder, const struct changes *changes, struct run_info *info)
{
    change_list list = changes_list(cx, changes);
    memset(info->counts, 0, sizeof info->counts);
    EACH (change, list)
        info->counts[change->kind]++;
    if (!changes_write(folder, changes))
        return fail_errno(cx, "cannot write the journal");
    struct stat log = {0};
    fstatat(folder, "log", &log, 0);
    info->bytes = run_measure(folder) - (uint64_t)log.st_blocks * S_BLKSIZE;
    info->sealed = true;
    if (!run_write(cx, folder, info))
        return false;
    unlinkat(folder, "log", 0);
    return true;
}
