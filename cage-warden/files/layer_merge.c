#include "cage-warden/files/layer_merge.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "linux/kernel.h"
#include "plan/host.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

enum { MOST_DEPTH = 64 };

/* With the value "y", it makes a folder hide those in the layers beneath. */
static const char opaque[] = "user.overlay.opaque";

static bool is_opaque(int folder)
{
    char value;
    return fgetxattr(folder, opaque, &value, 1) == 1 && value == 'y';
}

static bool look(int folder, const char *name, struct statx *st)
{
    const unsigned wanted = STATX_TYPE | STATX_BTIME | STATX_MTIME;
    return statx(folder, name, AT_SYMLINK_NOFOLLOW, wanted, st) == 0;
}

/* Not by ctime, which an earlier merge has set. A copy may keep an old mtime, but is born anew. */
static struct timespec written_at(const struct statx *st)
{
    struct timespec born = {st->stx_btime.tv_sec, st->stx_btime.tv_nsec},
                    modified = {st->stx_mtime.tv_sec, st->stx_mtime.tv_nsec};
    return time_order(born, modified) > 0 ? born : modified;
}

static bool merge_folders(int upper, int lower, int depth);

static bool merge_entry(int upper, int lower, const char *name, int depth)
{
    if (renameat2(lower, name, upper, name, RENAME_NOREPLACE) == 0)
        return true;
    struct statx above, below;
    if (errno != EEXIST || !look(upper, name, &above) || !look(lower, name, &below))
        return false;
    if (!S_ISDIR(above.stx_mode)) {
        bool is_newer =
            !S_ISDIR(below.stx_mode) && time_order(written_at(&below), written_at(&above)) > 0;
        return !is_newer || renameat(lower, name, upper, name) == 0;
    }
    OWNED int into = open_direct(upper, name, O_RDONLY | O_DIRECTORY, 0);
    if (into < 0 || is_opaque(into))
        return into >= 0;
    if (S_ISDIR(below.stx_mode)) {
        OWNED int from = open_direct(lower, name, O_RDONLY | O_DIRECTORY, 0);
        if (from < 0 || depth == MOST_DEPTH || !merge_folders(into, from, depth + 1))
            return false;
        if (!is_opaque(from))
            return true;
    }
    /* The lower entry hid whatever lies beneath it, as the mark of a removed name also does. */
    return fsetxattr(into, opaque, "y", 1, 0) == 0;
}

static bool merge_folders(int upper, int lower, int depth)
{
    CTX(cx);
    folder_entries entries = host_view.list(&cx, format(&cx, "%d", lower), SIZE_MAX);
    EACH (entry, entries)
        if (!merge_entry(upper, lower, entry->name, depth))
            return false;
    return !entries.error;
}

bool merge_layers(int upper, int lower)
{
    return merge_folders(upper, lower, 0);
}
