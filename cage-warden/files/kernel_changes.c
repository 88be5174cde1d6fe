#include "cage-warden/files/kernel_changes.h"

#include "base/path.h"
#include "cage-warden/files/guards.h"
#include "cage-warden/files/plain_paths.h"

/* The tmp starts empty, is a mount of its own, and only we can make links there. */
static atomic_bool tmp_has_links;

static bool lies_in_plain_tmp(const struct plan *plan, const char *path)
{
    return plan->kernel_writes_tmp && path_within(path, plan->tmp);
}

void note_link_in_tmp(const struct call *call, const char *path)
{
    if (lies_in_plain_tmp(call->warden->plan, path))
        tmp_has_links = true;
}

static bool adds(const struct call *call, guard *kind)
{
    return call->pattern->group == CALLS_WRITE && (kind == guard_open || kind == guard_mkdir);
}

/* A link may lead to where only we can write. With O_DIRECTORY, a file costs no descriptor. */
static bool is_free_of_links(const struct plan *plan, const char *path)
{
    if (!tmp_has_links && lies_in_plain_tmp(plan, path))
        return true;
    OWNED int fd = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    return fd >= 0 || errno == ENOENT || errno == ENOTDIR;
}

/* Naming a caller's folder is slow, and the walk would do it again. It also corrects the guess. */
static bool likely_needs_walk(const struct call *call, const struct file_request *r, bool unlinks)
{
    const char *last_start = kept_folder(call, r->dir)->checked_path;
    if (*r->path == '/' || !last_start)
        return false;
    return !(unlinks ? lies_in_plain_tmp : kernel_writes_at)(call->plan, last_start);
}

bool kernel_may_change(struct call *call, guard *kind, const struct file_request *r)
{
    const struct plan *plan = call->plan;
    bool unlinks = kind == guard_unlink && !r->flags;
    if (!plan->kernel_writes_tmp && !plan->kernel_writes_trees)
        return false;
    if (!unlinks && !adds(call, kind))
        return false;
    if (plan->facts->watch || !may_continue(call)) /* the walk lists what the host has there */
        return false;
    if (likely_needs_walk(call, r, unlinks))
        return false;
    char path[PATH_MAX];
    if (!make_absolute(call, r->dir, r->path, path) || !kernel_writes_at(plan, path))
        return false;
    if (unlinks && !(plan->kernel_writes_tmp && path_below(path, plan->tmp)))
        return false;
    return is_free_of_links(plan, path);
}

bool kernel_may_add_at(const struct call *call, const struct place *place)
{
    return place->folder >= 0 && !place->redirected && may_continue(call) &&
           kernel_writes_at(call->plan, place->path);
}
