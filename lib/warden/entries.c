/* The write guard: making, linking, moving and removing names. */
#include "warden/internal.h"

#include <stdio.h>

static bool is_way(const struct place *place)
{
    return S_ISDIR(place->st.st_mode) || S_ISLNK(place->st.st_mode);
}

static bool may_change(struct call *call, enum change change, const struct place *place)
{
    return plan_may_change(&call->cx, call->plan, change, place->path).allowed && call->plan->guard;
}

static bool find_entry(struct call *call, const struct request *r, enum change change,
                       struct place *place)
{
    return !locate(call, r->dir, r->path, LINK_UNSEEN, place) && may_change(call, change, place);
}

long guard_mkdir(struct call *call, const struct request *r)
{
    struct place place;
    if (!find_entry(call, r, CHANGE_MAKE_FOLDER, &place))
        return refuse(call, EACCES);
    long error = adopt_umask(call);
    return error ? error : result_of(mkdirat(place.folder, place.name, (mode_t)*r->rest));
}

long guard_mknod(struct call *call, const struct request *r)
{
    struct place place;
    mode_t mode = (mode_t)*r->rest;
    if (S_ISCHR(mode) || S_ISBLK(mode) || !find_entry(call, r, CHANGE_PLACE_FILE, &place))
        return refuse(call, EACCES);
    long error = adopt_umask(call);
    return error ? error : result_of(mknodat(place.folder, place.name, mode, 0));
}

long guard_symlink(struct call *call, const struct request *r)
{
    struct place place;
    return find_entry(call, r, CHANGE_PLACE_WAY, &place)
               ? result_of(symlinkat(r->path2, place.folder, place.name))
               : refuse(call, EACCES);
}

long guard_unlink(struct call *call, const struct request *r)
{
    struct place place;
    return find_entry(call, r, r->flags & AT_REMOVEDIR ? CHANGE_REMOVE_FOLDER : CHANGE_REMOVE_FILE,
                      &place)
               ? result_of(unlinkat(place.folder, place.name, r->flags))
               : refuse(call, EACCES);
}

/* A second name would be a way to write the file, so the first must be writable too. */
long guard_link(struct call *call, const struct request *r)
{
    struct request source = *r;
    source.flags =
        (r->flags & AT_EMPTY_PATH) | (r->flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW);
    struct place from, to;
    if (r->flags & ~(AT_EMPTY_PATH | AT_SYMLINK_FOLLOW) || locate_request(call, &source, &from) ||
        locate(call, r->dir2, r->path2, LINK_ENTRY, &to) ||
        !may_change(call, is_way(&from) ? CHANGE_PLACE_WAY : CHANGE_PLACE_FILE, &to))
        return refuse(call, EACCES);
    struct verdict verdict = may_write(call, &from);
    if (!verdict.allowed || verdict.rule->direct)
        return to.exists ? -EEXIST : -EXDEV; /* on which honest programs copy instead */
    return result_of(
        linkat(AT_FDCWD, own_link(call, from.object), to.folder, to.name, AT_SYMLINK_FOLLOW));
}

static bool is_guarded(struct call *call, const struct place *place)
{
    return !in_scratch(may_write(call, place)) &&
           !plan_waives(call->plan, CLASS_TRUST_HANDOFF, place->path);
}

static bool bars_ways(struct call *call, const struct place *place)
{
    return plan_may_change(&call->cx, call->plan, CHANGE_PLACE_WAY, place->path).class ==
           CLASS_TRUST_HANDOFF;
}

/* No move may change whether anything in what is moved is protected. */
static long judge_move(struct call *call, const struct place *from, const struct place *to)
{
    bool way = is_way(from);
    if (!may_change(call, way ? CHANGE_MOVE_WAY : CHANGE_REMOVE_FILE, from) ||
        !may_change(call, way ? CHANGE_PLACE_WAY : CHANGE_PLACE_FILE, to))
        return refuse(call, EACCES);
    /* Another run in this tree could swap the file for a folder before we move it. */
    if (!way)
        return bars_ways(call, to) && !bars_ways(call, from) ? -EXDEV : 0;
    if (!S_ISDIR(from->st.st_mode))
        return 0;
    if (!is_guarded(call, from))
        return is_guarded(call, to) ? -EXDEV : 0;
    return !plan_waives(call->plan, CLASS_RENAME_ANCHORS, from->path) &&
                   holds_repository(from->folder, from->name)
               ? -EACCES
               : 0;
}

long guard_rename(struct call *call, const struct request *r)
{
    struct place from, to;
    bool exchange = r->flags & RENAME_EXCHANGE;
    if (r->flags & RENAME_WHITEOUT)
        return -EPERM;
    if (locate(call, r->dir, r->path, LINK_ENTRY, &from) || !from.exists ||
        locate(call, r->dir2, r->path2, LINK_ENTRY, &to) || (exchange && !to.exists))
        return refuse(call, EACCES);
    long error = judge_move(call, &from, &to);
    if (!error && exchange)
        error = judge_move(call, &to, &from);
    return error ? error
                 : result_of(
                       renameat2(from.folder, from.name, to.folder, to.name, (unsigned)r->flags));
}
