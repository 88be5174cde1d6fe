#include "cage-warden/files/way_listing.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/way.h"

#include <pthread.h>
#include <sys/stat.h>

#define ROOT_LISTING "root" /* the others lie below it, each at its host folder's path */

/* What follows `tree`, a path from the run's /dev/shm, in a path within that tree. Otherwise NULL.
 */
static const char *after_tree(const struct plan *plan, const char *path, const char *tree)
{
    const char *rest = lists_ways(plan) ? after(path, plan->shm) : NULL;
    return rest && path_within(rest, tree) ? rest + strlen(tree) : NULL;
}

bool lies_among_listings(const struct plan *plan, const char *path)
{
    return after_tree(plan, path, "/" WAY_LISTINGS) != NULL;
}

const char *listed_way(const struct plan *plan, const char *path)
{
    const char *way = after_tree(plan, path, "/" WAY_LISTINGS "/" ROOT_LISTING);
    return way && !*way ? "/" : way;
}

static int open_subfolder(int folder, const char *name)
{
    mkdirat(folder, name, 0755);
    return open_direct(folder, name, O_RDONLY | O_DIRECTORY, 0);
}

/* Once its parent is closed, only this descriptor leads there. */
static int root_listing(const struct plan *plan)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int kept = -1;
    pthread_mutex_lock(&mutex);
    if (kept < 0) {
        OWNED int shm = open_direct(AT_FDCWD, plan->shm, O_PATH | O_DIRECTORY, 0);
        OWNED int parent = open_subfolder(shm, WAY_LISTINGS);
        OWNED int root = open_subfolder(parent, ROOT_LISTING);
        if (root >= 0 && fchmod(parent, 0) == 0)
            kept = fd_take(&root);
    }
    int root = kept;
    pthread_mutex_unlock(&mutex);
    return root;
}

static int make_listing(struct call *call, const char *way)
{
    int root = root_listing(call->plan);
    const char *path = "";
    if (read_link(call, AT_FDCWD, own_link(call, root), &path) || !listed_way(call->plan, path))
        return -1; /* it has been moved */
    OWNED int folder = open_direct(root, ".", O_RDONLY | O_DIRECTORY, 0);
    char *names = format(&call->cx, "%s", way + 1);
    for (const char *name; (name = strsep(&names, "/")) && *name;) {
        int next = open_subfolder(folder, name);
        fd_close(&folder);
        folder = next;
    }
    return fd_take(&folder);
}

/* We do not see fstatat from a descriptor, so the placeholder has the file's size and times. It has
 * no permissions, so that nobody takes its zeros for the file's bytes. */
static void add_file(int listing, int way, const char *name)
{
    struct stat st;
    OWNED int fd = open_direct(listing, name, O_WRONLY | O_CREAT | O_EXCL, 0);
    if (fd >= 0 && fstatat(way, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        ftruncate(fd, st.st_size) == 0)
        futimens(fd, (struct timespec[]){st.st_atim, st.st_mtim});
}

static void add_entry(struct call *call, int listing, int way, const struct folder_entry *entry)
{
    const char *target;
    if (entry->type == NODE_FOLDER)
        mkdirat(listing, entry->name, 0755);
    else if (entry->type != NODE_LINK)
        add_file(listing, way, entry->name);
    else if (!read_link(call, way, entry->name, &target))
        (void)!symlinkat(target, listing, entry->name);
}

int open_way_listing(struct call *call, const struct place *place)
{
    if (!place->path || !S_ISDIR(place->st.stx_mode) || !has_way_listing(call->plan, place->path))
        return -1;
    OWNED int way = open_direct(AT_FDCWD, place->path, O_PATH | O_DIRECTORY, 0);
    if (way < 0)
        return -1;
    folder_entries entries = host_view.list(&call->cx, own_link(call, way), SIZE_MAX);
    int listing = entries.error ? -1 : make_listing(call, place->path);
    if (listing < 0)
        return -1;
    EACH (entry, entries)
        if (is_listed_on_way(call->plan, path_join(&call->cx, place->path, entry->name)))
            add_entry(call, listing, way, entry);
    return listing;
}
