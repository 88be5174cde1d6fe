#include "cage-warden/files/undo.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/linker.h"
#include "cage-warden/files/other_names.h"
#include "cage-warden/files/request.h"
#include "cage-warden/git/commands.h"
#include "cage-warden/processors.h"
#include "cage-warden/watch.h"
#include "cage-warden/workers.h"
#include "linux/tag.h"
#include "rules/may.h"

#include <poll.h>

/* A call holds it for reading, from its first word to the journal until its change is made. */
static pthread_rwlock_t under_way = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool ending;
static atomic_ullong refused;

static bool run_goes_on(void *unused)
{
    (void)unused;
    return !ending;
}

static bool share_a_tree(const strings *ours, const strings *theirs)
{
    EACH (a, *ours)
        EACH (b, *theirs)
            if (paths_overlap(*a, *b))
                return true;
    return false;
}

static bool is_ending(int runs, uint32_t id, const strings *trees)
{
    CTX(cx);
    struct run_info other;
    return run_is_being_written(runs, id) && run_read(&cx, runs, id, &other) &&
           share_a_tree(trees, &other.trees) && !is_living_member(other.pid, other.tag);
}

static strings writable_trees(struct ctx *cx, const struct plan *plan)
{
    strings trees = {0};
    EACH (rule, plan->rules.table)
        if (is_writable_tree(rule))
            PUSH(cx, trees, rule->path);
    return trees;
}

/* The wait has a limit, as the other warden may be stopped, or its command may live in another PID
 * namespace. After it, the two runs count as overlapping. */
void undo_await_ending_runs(const struct run *run)
{
    enum { PAUSE_MS = 2, PATIENCE_MS = 10000 };
    if (run->undo.journals < 0)
        return;
    CTX(cx);
    struct pollfd launch[] = {
        {run->command_fd, POLLIN, 0}, {.fd = run->reports}, {.fd = run->direct_relay}};
    long long deadline = now_ms() + PATIENCE_MS;
    strings trees = writable_trees(&cx, run->plan);
    run_ids ids = runs_list(&cx, run->undo.journals);
    EACH (id, ids)
        while (is_ending(run->undo.journals, *id, &trees))
            if (now_ms() > deadline || poll(launch, COUNT(launch), PAUSE_MS) > 0)
                return;
}

bool undo_begin(struct ctx *cx, struct warden *w)
{
    const struct run_undo *undo = &w->run.undo;
    if (undo->journals < 0)
        return true;
    struct run_info info = {.workspace = undo->workspace,
                            .trees = writable_trees(cx, w->plan),
                            .command = undo->command,
                            .tag = w->run.tag,
                            .pid = w->run.command};
    w->journal = journal_begin(cx, undo->journals, -1, undo->limits, &info);
    if (!w->journal)
        return false;
    w->journal->pace.go_on = run_goes_on;
    if (w->plan->t1)
        w->journal->link_elsewhere = linker_link;
    if (w->run.record->tally)
        w->run.record->tally->undo.id = w->journal->info.id;
    return true;
}

void undo_enter_root(struct warden *w)
{
    pthread_rwlock_rdlock(&under_way);
    if (w->journal)
        w->journal->root = open("/", O_PATH | O_CLOEXEC);
    pthread_rwlock_unlock(&under_way);
}

void undo_end(struct warden *w)
{
    CTX(cx);
    struct journal *journal = w->journal;
    if (!journal)
        return;
    ending = true;
    pthread_rwlock_wrlock(&under_way);
    if (w->never_started) {
        run_remove(w->run.undo.journals, journal->info.id, journal->folder);
        return;
    }
    journal->info.refused = refused;
    bool sealed = journal_end(&cx, journal); /* otherwise cagectl will try */
    fd_close(&journal->folder);
    struct tally *tally = w->run.record->tally;
    if (!tally)
        return;
    _Static_assert(sizeof tally->undo.counts == sizeof journal->info.counts, "one for each kind");
    memcpy(tally->undo.counts, journal->info.counts, sizeof tally->undo.counts);
    tally->undo.refused = refused;
    tally->undo.counted = sealed;
}

bool is_journaled(struct call *call, const struct place *place)
{
    if (!call->warden->journal || !place->path)
        return false;
    return writable_tree_over(&call->plan->rules, place->path) != NULL;
}

static void release(void *lock)
{
    pthread_rwlock_unlock(lock);
}

/* Returns the journal, or NULL if the change is not for it. */
static struct journal *enter(struct call *call, const struct place *place, struct spot *spot)
{
    if (!is_journaled(call, place))
        return NULL;
    pthread_rwlock_rdlock(&under_way);
    own(&call->cx, &under_way, release);
    *spot = (struct spot){place->folder, path_name(place->path), place->path};
    return call->warden->journal;
}

static long answer(struct call *call, struct spot spot, long error)
{
    struct statx st;
    if (error == JOURNAL_STALE)
        return LOOK_AGAIN;
    if (!error || error == -EEXIST || error == -ENOENT ||
        (spot.folder >= 0 && examine(spot.folder, spot.name, &st) == error))
        return error; /* the kernel's own */
    refused++;
    return deny(call, (int)-error, OP_WRITE, spot.path, "fs.undo");
}

long keep_absence(struct call *call, const struct place *place)
{
    struct spot spot;
    long error = keep_for_git(call, place, TOUCH_MAKE);
    struct journal *journal = error ? NULL : enter(call, place, &spot);
    return journal ? answer(call, spot, journal_before_creating(journal, spot)) : error;
}

long keep_moved(struct call *call, const struct place *place)
{
    struct spot spot;
    long error = keep_for_git(call, place, TOUCH_MOVE);
    struct journal *journal = error ? NULL : enter(call, place, &spot);
    return journal ? answer(call, spot, journal_before_moving(journal, spot)) : error;
}

long keep_removed(struct call *call, const struct place *place, struct removal *removal)
{
    struct spot spot;
    *removal = (struct removal){.fd = -1};
    long error = before_unlinking(call, place);
    if (!error)
        error = keep_for_git(call, place, TOUCH_REMOVE);
    struct journal *journal = error ? NULL : enter(call, place, &spot);
    if (journal && journal->link_elsewhere && has_lone_caller())
        pin_together(call); /* and the linker with them */
    return journal ? answer(call, spot, journal_before_removing(journal, spot, removal)) : error;
}

void note_removal(struct call *call, struct removal *removal, bool removed)
{
    journal_after_removing(call->warden->journal, removal, removed);
}

long keep_changed(struct call *call, const struct place *place, int fd, enum file_change change)
{
    struct spot spot;
    long error = change == CHANGE_BYTES ? keep_for_git(call, place, TOUCH_WRITE) : 0;
    struct journal *journal = error ? NULL : enter(call, place, &spot);
    return journal ? answer(call, spot, journal_before_changing(journal, spot, fd, change)) : error;
}
