#include "cage-warden/files/way_listing.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/way.h"

#include <sys/stat.h>

/* What follows the top of the listings in `path`, or NULL. */
static const char *below_top(const struct plan *plan, const char *path)
{
    const char *scratch = scratch_for_listings(plan), *rest = scratch ? after(path, scratch) : NULL;
    rest = rest ? after(rest, "/" WAY_LISTINGS) : NULL;
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

bool is_top_of_listings(const struct plan *plan, const char *path)
{
    const char *rest = below_top(plan, path);
    return rest && !*rest;
}

const char *listed_way(const struct plan *plan, const char *path)
{
    const char *rest = below_top(plan, path);
    return rest && !*rest ? "/" : rest;
}

static int make_listing(struct call *call, const char *way)
{
    const char *scratch = scratch_for_listings(call->plan);
    OWNED int folder = open_direct(AT_FDCWD, scratch, O_PATH | O_DIRECTORY, 0);
    char *names = format(&call->cx, WAY_LISTINGS "%s", way);
    for (const char *name; (name = strsep(&names, "/")) && *name;) {
        mkdirat(folder, name, 0755);
        int next = open_direct(folder, name, O_RDONLY | O_DIRECTORY, 0);
        fd_close(&folder);
        folder = next;
    }
    return fd_take(&folder);
}

static void add_entry(struct call *call, int listing, int way, const struct folder_entry *entry)
{
    const char *target;
    if (entry->type == NODE_FOLDER)
        mkdirat(listing, entry->name, 0755);
    else if (entry->type != NODE_LINK)
        mknodat(listing, entry->name, S_IFREG, 0);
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
        if (is_on_way(call->plan, path_join(&call->cx, place->path, entry->name)))
            add_entry(call, listing, way, entry);
    return listing;
}
