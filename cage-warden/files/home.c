#include "cage-warden/files/home.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/redirect.h"
#include "cage-warden/files/way_listing.h"

bool is_in_private_home(struct call *call, const struct place *place)
{
    const struct private_home *home = &call->plan->home;
    if (!home->path || !place->path)
        return false;
    const struct home_entry *entry = home_entry_at(home, place->path);
    if (entry)
        return !entry->shown;
    if (!call->plan->t1)
        return path_within(place->path, home->files);
    return is_private_path(home, place->path);
}

static void release_lock(void *lock)
{
    fcntl(*(int *)lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

long check_unpinned(struct call *call, const struct place *place)
{
    int lock = call->warden->run.home.lock;
    if (lock < 0 || !is_in_private_home(call, place))
        return 0;
    int *own_lock = &call->caller->home_lock;
    if (*own_lock < 0)
        *own_lock = open(own_link(call, lock), O_RDONLY | O_CLOEXEC);
    own(&call->cx, own_lock, release_lock);
    return home_allow_change(*own_lock, place->folder, path_name(place->path));
}

void take_back_entry(struct call *call, const struct place *place, int flags)
{
    if (!check_unpinned(call, place))
        unlinkat(place->folder, place->name, flags);
}

static const char *linked_mark(struct ctx *cx, const struct run *run)
{
    return path_join(cx, run->plan->facts->private_home.id, "linked");
}

void note_link_into_home(struct call *call, const struct place *link, const char *target)
{
    const struct run *run = &call->warden->run;
    const struct private_home *home = &call->plan->home;
    if (home->use != HOME_KEPT || is_in_private_home(call, link))
        return;
    const char *path = path_join(&call->cx, path_parent(&call->cx, link->path), target);
    if (!is_private_path(home, path))
        path = real_path(&call->cx, &host_view, path);
    if (is_private_path(home, path))
        mknodat(run->home.store, linked_mark(&call->cx, run), S_IFREG | S_IRUSR, 0);
}

void recall_links_into_home(const struct run *run)
{
    CTX(cx);
    if (run->plan->t1 || run->home.store < 0)
        return;
    if (faccessat(run->home.store, linked_mark(&cx, run), F_OK, 0) == 0)
        expect_redirected_links();
}

long on_getcwd(struct call *call)
{
    const struct private_home *home = &call->plan->home;
    const char *link = callers_link(call, AT_FDCWD), *cwd = "";
    if (read_link(call, AT_FDCWD, link, &cwd))
        return CONTINUE;
    const char *way = listed_way(call->plan, cwd);
    if (!way && !lies_in_home_files(call->plan, cwd))
        return CONTINUE;
    struct stat st;
    if (stat(link, &st) < 0 || !st.st_nlink)
        return CONTINUE; /* it was removed */
    cwd = way ? way : concatenated(&call->cx, home->path, cwd + strlen(home->files));
    size_t bytes = strlen(cwd) + 1;
    if (bytes > call->data.args[1])
        return -ERANGE;
    return write_bytes(call, call->data.args[0], cwd, bytes) ? -EFAULT : (long)bytes;
}

void leave_private_home(const struct run *run)
{
    if (run->home.lock < 0)
        return;
    const char *mount_point = run->plan->t1 ? run->plan->home.path : NULL;
    home_close(run->home, run->plan->facts->private_home.id, mount_point);
}
