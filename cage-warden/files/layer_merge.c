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

/* A program can set an mtime, but not a ctime. */
static bool is_surely_newer(const struct stat *file, const struct stat *other)
{
    return time_order(file->st_mtim, other->st_ctim) > 0 &&
           time_order(file->st_mtim, file->st_ctim) <= 0;
}

/* Only in a folder with this attribute does a listing leave out whiteouts. */
static bool mark_as_merged(int folder)
{
    return fsetxattr(folder, "user.overlay.origin", "", 0, XATTR_CREATE) == 0 || errno == EEXIST;
}

static bool merge_folders(int upper, int lower, int depth);

static bool merge_entry(int upper, int lower, const char *name, int depth)
{
    if (renameat2(lower, name, upper, name, RENAME_NOREPLACE) == 0)
        return true;
    struct stat above, below;
    if (errno != EEXIST || fstatat(upper, name, &above, AT_SYMLINK_NOFOLLOW) < 0 ||
        fstatat(lower, name, &below, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (!S_ISDIR(above.st_mode))
        return S_ISDIR(below.st_mode) || !is_surely_newer(&below, &above) ||
               renameat(lower, name, upper, name) == 0;
    OWNED int into = open_direct(upper, name, O_RDONLY | O_DIRECTORY, 0);
    if (into < 0 || is_opaque(into))
        return into >= 0;
    if (S_ISDIR(below.st_mode)) {
        OWNED int from = open_direct(lower, name, O_RDONLY | O_DIRECTORY, 0);
        if (from < 0 || depth == MOST_DEPTH || !mark_as_merged(into) ||
            !merge_folders(into, from, depth + 1))
            return false;
        if (!is_opaque(from))
            return true;
    }
    /* The lower entry hid whatever lay beneath it: it is opaque, a file or a whiteout. */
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
