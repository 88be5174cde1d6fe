#include "cage-warden/files/other_names.h"

#include "base/path.h"
#include "cage-warden/files/denied_names.h"
#include "cage-warden/files/undo.h"
#include "cage-warden/watch.h"
#include "rules/may.h"
#include "undo/state.h"

#include <pthread.h>
#include <search.h>
#include <string.h>
#include <sys/sysmacros.h>

/* A denial lasts for the whole run, however few names the file has by then: the run may hold an
 * O_PATH descriptor, or be opening a name while it removes that. */
struct known_file {
    struct file_id id;
    struct timespec born; /* as an inode's number is used again */
    unsigned denied_rights;
    /* What the run does to a file changes its ctime too. So a file that it may change is searched
     * for again only when it has more names than these. */
    unsigned cleared_names;
};

static struct {
    pthread_mutex_t mutex;
    struct ctx cx;
    void *files;              /* a tsearch tree */
    struct timespec searched; /* when the last complete search began */
    atomic_bool has_denied;
} known = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static struct known_file new_file(const struct statx *st)
{
    struct known_file file = {.id = id_of(st)};
    if (st->stx_mask & STATX_BTIME)
        file.born = time_of(st->stx_btime);
    return file;
}

static int file_order(const void *left, const void *right)
{
    const struct known_file *a = left, *b = right;
    int order = memcmp(&a->id, &b->id, sizeof a->id);
    return order ? order : time_order(a->born, b->born);
}

static struct known_file recall(const struct statx *st)
{
    struct known_file file = new_file(st);
    pthread_mutex_lock(&known.mutex);
    struct known_file **found = tfind(&file, &known.files, file_order);
    if (found)
        file = **found;
    pthread_mutex_unlock(&known.mutex);
    return file;
}

/* Under the mutex. */
static struct known_file *entry_for(const struct statx *st)
{
    struct known_file file = new_file(st);
    struct known_file **found = tfind(&file, &known.files, file_order);
    if (!found)
        found = tsearch(memcpy(alloc(&known.cx, 1, sizeof file), &file, sizeof file), &known.files,
                        file_order);
    if (!found)
        _exit(EXIT_REFUSED);
    return *found;
}

static void note_denied(const struct statx *st, unsigned rights)
{
    pthread_mutex_lock(&known.mutex);
    entry_for(st)->denied_rights |= rights;
    known.has_denied = true;
    pthread_mutex_unlock(&known.mutex);
}

static void note_cleared(const struct statx *st, unsigned names)
{
    pthread_mutex_lock(&known.mutex);
    entry_for(st)->cleared_names = names;
    pthread_mutex_unlock(&known.mutex);
}

static void note_found(const void *sought, const struct statx *st, unsigned rights)
{
    if (st->stx_nlink > 1 || same_file(id_of(st), id_of(sought)))
        note_denied(st, rights);
}

static bool search_for(struct call *call, const struct statx *st)
{
    struct timespec began;
    clock_gettime(CLOCK_REALTIME_COARSE, &began); /* no later change gets an earlier ctime */
    if (!find_denied_names(call, note_found, st))
        return false;
    pthread_mutex_lock(&known.mutex);
    known.searched = began;
    pthread_mutex_unlock(&known.mutex);
    return true;
}

static bool is_older_than_search(const struct statx *st)
{
    struct timespec changed = time_of(st->stx_ctime);
    if (!changed.tv_nsec) /* some file systems count in steps of up to two seconds */
        changed.tv_sec += 2;
    pthread_mutex_lock(&known.mutex);
    bool is_older = time_order(changed, known.searched) < 0;
    pthread_mutex_unlock(&known.mutex);
    return is_older;
}

static unsigned rights_denied_at_launch(const struct rules *rules, const struct statx *st)
{
    unsigned rights = 0;
    EACH (file, rules->denied_files)
        if (file->inode == st->stx_ino &&
            file->device == makedev(st->stx_dev_major, st->stx_dev_minor))
            rights |= file->rights;
    return rights;
}

/* The rights that some rule could take from a file by another name. */
static unsigned rights_at_stake(const struct rules *rules)
{
    static atomic_int cached = -1;
    if (cached < 0) {
        unsigned rights = rights_denied_anywhere(rules);
        EACH (file, rules->denied_files)
            rights |= file->rights;
        cached = (int)rights;
    }
    return (unsigned)cached;
}

/* Many programs of the system have several names. A project's files may be another user's too. */
static bool is_systems(const struct call *call, const char *path, const struct statx *st)
{
    if (st->stx_uid == call->plan->facts->uid || st->stx_mode & (S_IWGRP | S_IWOTH))
        return false;
    return !path || !writable_tree_over(&call->plan->rules, path);
}

static bool needs_search(struct call *call, const char *path, const struct statx *st)
{
    if (is_systems(call, path, st))
        return false;
    if (st->stx_nlink <= recall(st).cleared_names)
        return false;
    if (st->stx_nlink > 1 && is_older_than_search(st))
        return false;
    return may_have_denied_name(call, path, st);
}

static bool has_other_names(const struct call *call, const struct statx *st)
{
    return st->stx_nlink > (call->met_removed_name ? 0 : 1);
}

static bool allows(struct call *call, const char *path, const struct statx *st, enum right right)
{
    if (!S_ISREG(st->stx_mode))
        return true;
    if (known.has_denied && recall(st).denied_rights & right)
        return false;
    if (!has_other_names(call, st))
        return true;
    unsigned denied = rights_denied_at_launch(&call->plan->rules, st);
    if (denied)
        note_denied(st, denied);
    if (denied & right)
        return false;
    if (needs_search(call, path, st) && !search_for(call, st))
        return false;
    if (recall(st).denied_rights & right)
        return false;
    if (right == MAY_WRITE)
        note_cleared(st, st->stx_nlink);
    return true;
}

bool may_have_other_names(const struct statx *st)
{
    return S_ISREG(st->stx_mode) && (st->stx_nlink > 1 || known.has_denied);
}

bool other_names_allow(struct call *call, int fd, const char *path, enum right right)
{
    if (!(rights_at_stake(&call->plan->rules) & right))
        return true;
    struct statx st;
    return !examine(fd, "", &st) && allows(call, path, &st, right);
}

static long deny_other_name(struct call *call, const char *path, enum right right)
{
    static const struct rule rule = {
        .effect = EFFECT_DENY, .class = CLASS_NONE, .origin.key = "hard-link"};
    return deny_path(call, right, path, (struct verdict){false, &rule, .class = CLASS_NONE});
}

long check_other_names(struct call *call, int fd, const char *path, enum right right)
{
    return other_names_allow(call, fd, path, right) ? 0 : deny_other_name(call, path, right);
}

bool guards_other_names(const struct call *call)
{
    return rights_at_stake(&call->plan->rules) != 0;
}

long before_unlinking(struct call *call, const struct place *place)
{
    const struct statx st = place->st;
    if (!guards_other_names(call) || !S_ISREG(st.stx_mode))
        return 0;
    if (allows(call, place->path, &st, MAY_WRITE)) {
        if (recall(&st).cleared_names)
            note_cleared(&st, st.stx_nlink - 1);
        return 0;
    }
    /* Undo would bring the name back as a copy, which no rule covers. */
    if (is_journaled(call, place) && !allows(call, place->path, &st, MAY_READ))
        return deny_other_name(call, place->path, MAY_WRITE);
    /* After a search that failed, this is the last moment at which the file has several names. */
    if (!recall(&st).denied_rights)
        note_denied(&st, rights_at_stake(&call->plan->rules));
    return 0;
}

void before_renaming(struct call *call, const struct place *place)
{
    if (guards_other_names(call) && place->st.stx_nlink > 1)
        allows(call, place->path, &place->st, MAY_WRITE);
}

void after_linking(struct call *call, const struct place *place)
{
    if (guards_other_names(call) && S_ISREG(place->st.stx_mode))
        note_cleared(&place->st, place->st.stx_nlink + 1);
}
