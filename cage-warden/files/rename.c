/* Moving names. No move may change whether anything in what is moved is hidden or protected. */
#include "base/path.h"
#include "cage-warden/files/denied_names.h"
#include "cage-warden/files/download_layers.h"
#include "cage-warden/files/guards.h"
#include "cage-warden/files/home.h"
#include "cage-warden/files/other_names.h"
#include "cage-warden/files/search.h"
#include "cage-warden/files/undo.h"
#include "cage-warden/git/admit.h"
#include "cage-warden/git/changes.h"
#include "cage-warden/git/commands.h"
#include "cage-warden/git/moves.h"
#include "cage-warden/inner/verdicts.h"
#include "cage-warden/watch.h"
#include "rules/globs.h"
#include "rules/handoff.h"
#include "rules/may.h"

#include <stdio.h>

static struct verdict judge_change(struct call *call, enum change change, const struct place *place)
{
    return caller_may_change(call, change, place->path);
}

static bool bars_folders(struct call *call, const struct place *place)
{
    return rules_may_change(&call->cx, &call->plan->rules, CHANGE_PLACE_FOLDER_OR_LINK, place->path)
               .class
           == CLASS_TRUST_HANDOFF;
}

/* Whether each name in the folder `name` could be written if the folder were at `path`. It
 * descends only on the way to a protected name. */
static bool holds_plain_names(struct call *call, int parent, const char *name, const char *path)
{
    CTX(cx);
    OWNED int folder = open_direct(parent, name, O_PATH | O_DIRECTORY, 0);
    folder_entries entries = host_view.list(&cx, own_link(call, folder), SIZE_MAX);
    EACH (entry, entries) {
        const char *inner = path_join(&cx, path, entry->name);
        if (!caller_may(call, MAY_WRITE, inner).allowed)
            return false;
        if (handoff_at(&cx, &call->plan->rules, inner) == HANDOFF_PREFIX &&
            !holds_plain_names(call, folder, entry->name, inner))
            return false;
    }
    return !entries.error;
}

/* In a git folder, what git's settings name by a relative path is protected at any depth. */
static bool protects_more(struct call *call, const struct place *from, const struct place *to)
{
    const struct rules *rules = &call->plan->rules;
    if (enters_inner_protection(call, from->path, to->path))
        return true;
    if (!is_guarded(call, to->path))
        return false;
    return !is_guarded(call, from->path) ||
           (rules->top_paths.n && lies_below_git_folder(&call->cx, rules, to->path));
}

/* The evaluator lets neither a link nor a filled folder onto a pattern's way. We can tell the two
 * apart, and check_patterns looks into a folder. */
static struct verdict judge_arrival(struct call *call, const struct place *from,
                                    const struct place *to)
{
    if (!is_folder_or_link(from))
        return judge_change(call, CHANGE_PLACE_FILE, to);
    struct rules rules = call->plan->rules;
    if (S_ISDIR(from->st.stx_mode) && !rights_denied_at(&rules, to->path))
        rules.globs.n = 0;
    const enum change change = CHANGE_PLACE_FOLDER_OR_LINK;
    return narrow_change(call, change, to->path,
                         rules_may_change(&call->cx, &rules, change, to->path));
}

/* EXDEV has honest programs copy instead, so that each name is judged as it is made. */
static long judge_move(struct call *call, const struct place *from, const struct place *to)
{
    bool leads_on = is_folder_or_link(from);
    struct verdict verdict =
        judge_change(call, leads_on ? CHANGE_MOVE_FOLDER_OR_LINK : CHANGE_REMOVE_FILE, from);
    verdict = judge_renaming(call, from, verdict);
    if (!verdict.allowed &&
        !(verdict.by_prefix && holds_plain_names(call, from->folder, from->name, from->path)))
        return deny_entry(call, from->path, verdict);
    verdict = judge_arrival(call, from, to);
    /* Not moved even if it is plain now: a call that was judged by its old path may be under way.
     */
    if (verdict.by_prefix && holds_plain_names(call, from->folder, from->name, to->path))
        return -EXDEV;
    if (!verdict.allowed)
        return deny_entry(call, to->path, verdict);
    /* Another run in this tree could swap the file for a folder before we move it. */
    if (!leads_on && bars_folders(call, to) && !bars_folders(call, from))
        return -EXDEV;
    if (S_ISDIR(from->st.stx_mode) && protects_more(call, from, to))
        return -EXDEV;
    return is_journaled(call, from) == is_journaled(call, to) ? 0 : -EXDEV;
}

struct move {
    const struct file_request *r;
    struct place from, to;
};

static long look(struct call *call, struct move *m)
{
    const struct file_request *r = m->r;
    long error = look_at_existing(call, r->dir, r->path, &m->from);
    if (error || (error = look_at(call, &m->to)))
        return error;
    if (m->to.exists && r->flags & RENAME_NOREPLACE)
        return -EEXIST;
    return r->flags & RENAME_EXCHANGE && !m->to.exists ? -ENOENT : 0;
}

static long look_and_judge(struct call *call, struct move *m)
{
    long error = look(call, m);
    if (error || (error = judge_move(call, &m->from, &m->to)))
        return error;
    return m->r->flags & RENAME_EXCHANGE ? judge_move(call, &m->to, &m->from) : 0;
}

static bool must_search(struct call *call, const struct place *moved)
{
    return S_ISDIR(moved->st.stx_mode) && is_guarded(call, moved->path) &&
           !rules_waive(&call->plan->rules, CLASS_RENAME_ANCHORS, moved->path);
}

static long move_name(const struct place *from, const struct place *to, unsigned flags)
{
    bool may_move_folder = S_ISDIR(from->st.stx_mode) || flags & RENAME_EXCHANGE;
    if (may_move_folder)
        begin_folder_move();
    long error = result_of(renameat2(from->folder, from->name, to->folder, to->name, flags));
    if (may_move_folder)
        end_folder_move();
    return error;
}

static long perform(struct call *call, const struct move *m)
{
    const struct place *from = &m->from, *to = &m->to;
    if (lies_in_download_layers(call, from) || lies_in_download_layers(call, to))
        return -EBUSY;
    long error = check_unpinned(call, from);
    if (error || (error = check_unpinned(call, to)))
        return error;
    if (!still_waiting(call))
        return -ESRCH;
    if ((error = move_name(from, to, (unsigned)m->r->flags)))
        return error;
    /* As for a new name: it must not turn up after its caller has been killed. */
    struct place moved = *to;
    moved.st = from->st;
    if (!to->exists && !still_waiting(call) && !judge_move(call, &moved, from))
        move_name(&moved, from, RENAME_NOREPLACE);
    return 0;
}

static long keep_and_perform(struct call *call, const struct move *m)
{
    const struct place *from = &m->from, *to = &m->to;
    bool replaces = to->exists && !(m->r->flags & RENAME_EXCHANGE) &&
                    !same_file(id_of(&from->st), id_of(&to->st));
    struct removal removal = {.fd = -1};
    long error = keep_moved(call, from);
    if (!error)
        error = replaces ? keep_removed(call, to, &removal) : keep_moved(call, to);
    if (!error)
        error = perform(call, m);
    if (!error && S_ISDIR(from->st.stx_mode))
        note_moved_folder(call, from->path, to->path);
    note_removal(call, &removal, !error);
    return error;
}

struct comparison {
    const char *to;
    const char *changed; /* the path, old or new, that a pattern says more of than the other */
};

static bool compare_entries(const struct search *s, const struct searched_folder *folder)
{
    CTX(cx);
    struct comparison *c = s->state;
    const struct rules *rules = &s->call->plan->rules;
    EACH (entry, folder->entries) {
        const char *old = path_join(&cx, folder->path, entry->name);
        const char *new = format(&cx, "%s%s/%s", c->to, folder->rest, entry->name);
        unsigned before = rights_denied_at(rules, old), afterwards = rights_denied_at(rules, new);
        bool diverts =
            entry->type == NODE_LINK && glob_through(rules, new) && !glob_through(rules, old);
        bool frees_socket = entry->type == NODE_SOCKET && scratch_at(rules, new) &&
                            !rules_may(&cx, rules, MAY_CONNECT, old).allowed;
        if (frees_socket) {
            c->changed = format(&s->call->cx, "%s", old);
            return false;
        }
        if (before != afterwards || diverts) {
            c->changed = format(&s->call->cx, "%s", before & ~afterwards ? old : new);
            return false;
        }
    }
    return true;
}

static long check_patterns(struct call *call, const struct place *from, const struct place *to)
{
    const struct rules *rules = &call->plan->rules;
    if (!S_ISDIR(from->st.stx_mode))
        return 0;
    /* In scratch space, no socket is denied by its name. */
    bool enters_scratch = scratch_at(rules, to->path) && !scratch_at(rules, from->path);
    if (!enters_scratch && globs_fare_alike(rules, from->path, to->path))
        return 0;
    if (!be_alone(call))
        return LOOK_AGAIN;
    struct comparison c = {.to = to->path};
    struct search search = {call, &c, .visit = compare_entries};
    if (search_tree(&search, from->folder, from->name, from->path))
        return 0;
    if (!c.changed)
        return deny_entry(call, from->path, (struct verdict){.class = CLASS_RENAME_ANCHORS});
    return deny_entry(call, c.changed,
                      rules_may_change(&call->cx, rules, CHANGE_PLACE_FOLDER_OR_LINK, c.changed));
}

static long prepare_arrival(struct call *call, const struct place *from, const struct place *to)
{
    long error = check_patterns(call, from, to);
    if (error)
        return error;
    before_renaming(call, from);
    enum change change = is_folder_or_link(from) ? CHANGE_PLACE_FOLDER_OR_LINK : CHANGE_PLACE_FILE;
    error = admit_name(call, to, change);
    if (error == -EACCES && S_ISDIR(from->st.stx_mode))
        return -EXDEV;
    return !error && must_search(call, from) ? prepare_move(call, from, to->path) : error;
}

static bool is_like(const struct place *a, const struct place *b)
{
    if (S_ISDIR(a->st.stx_mode) || S_ISSOCK(b->st.stx_mode))
        return same_file(id_of(&a->st), id_of(&b->st)) && a->st.stx_mode == b->st.stx_mode;
    return (a->st.stx_mode & S_IFMT) == (b->st.stx_mode & S_IFMT);
}

/* Preparing can be long, so it goes without the folders' lock. If another folder or another type of
 * file has the name by then, we start again. */
static long move(struct call *call, struct move *m, const struct file_id folders[2])
{
    bool exchange = m->r->flags & RENAME_EXCHANGE;
    long error = look_and_judge(call, m);
    if (error || (error = prepare_arrival(call, &m->from, &m->to)))
        return error;
    if (exchange && (error = prepare_arrival(call, &m->to, &m->from)))
        return error;
    const struct move prepared = *m;
    LOCKED lock = lock_folders(call, folders, 2);
    if ((error = look(call, m)))
        return error;
    if (!is_like(&prepared.from, &m->from) || (exchange && !is_like(&prepared.to, &m->to)))
        return LOOK_AGAIN;
    return keep_and_perform(call, m);
}

static long replace_protected(struct call *call, struct move *m)
{
    long error = look(call, m);
    if (error)
        return error;
    bool is_sample = protection_of(call, m->to.path).kind == GIT_SAMPLE;
    if ((is_sample || S_ISDIR(m->from.st.stx_mode)) && !is_guarded(call, m->from.path))
        return -EXDEV;
    if (!S_ISREG(m->from.st.stx_mode))
        return deny_entry(call, m->to.path, judge_change(call, CHANGE_PLACE_FILE, &m->to));
    return move_onto_protected(call, &m->from, &m->to);
}

long guard_rename(struct call *call, const struct file_request *r)
{
    /* The kernel looks at the flags before the paths, so empty paths ask about them alone. */
    if (r->flags && renameat2(AT_FDCWD, "", AT_FDCWD, "", (unsigned)r->flags) && errno == EINVAL)
        return -EINVAL;
    if (r->flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return -EPERM;
    struct move m = {.r = r};
    struct lookup from = {r->dir, r->path, LAST_ENTRY, .right = MAY_WRITE};
    struct lookup to = {r->dir2, r->path2, LAST_ENTRY, MAY_WRITE, .creates = true};
    long error = locate(call, from, &m.from);
    if (error || (error = locate(call, to, &m.to)))
        return error;
    struct statx source, target;
    if ((error = examine(m.from.folder, "", &source)) ||
        (error = examine(m.to.folder, "", &target)))
        return error;
    /* The home counts as a mount on T2 too: a file with a name in it is open to its later runs. */
    bool same_mount = source.stx_mnt_id == target.stx_mnt_id &&
                      is_in_private_home(call, &m.from) == is_in_private_home(call, &m.to);
    if (!is_plain_name(m.from.name) || !is_plain_name(m.to.name)) {
        bool is_taken = is_plain_name(m.from.name) && r->flags & RENAME_NOREPLACE;
        return !same_mount ? -EXDEV : is_taken ? -EEXIST : -EBUSY;
    }
    if (same_mount && !(r->flags & RENAME_EXCHANGE) && is_judged(call, m.to.path))
        return replace_protected(call, &m);
    if (same_mount)
        return move(call, &m, (struct file_id[]){id_of(&source), id_of(&target)});
    if (call->plan->facts->watch)
        look_and_judge(call, &m); /* only to note a denial */
    return -EXDEV;
}
