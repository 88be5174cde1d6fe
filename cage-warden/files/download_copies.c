#include "cage-warden/files/download_copies.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/home.h"
#include "linux/kernel.h"
#include "linux/scratch.h"
#include "undo/bytes.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* The sticky bit marks a folder as a copy, which may lack some of the host's files. */
enum { COPIED_FOLDER = S_ISVTX | S_IRWXU };

/* `path` as a name in the home, or NULL. */
static const char *name_in_home(const struct plan *plan, const char *path)
{
    if (plan->t1 || !plan->home.downloads.n || !path_below(path, plan->home.files))
        return NULL;
    return path + strlen(plan->home.files) + 1;
}

static bool leads_to_download(const struct plan *plan, const char *name)
{
    EACH (download, plan->home.downloads)
        if (download->exists && path_below(download->name, name))
            return true;
    return false;
}

static const struct download *download_over(const struct plan *plan, const char *name)
{
    EACH (download, plan->home.downloads)
        if (path_within(name, download->name))
            return download;
    return NULL;
}

bool concerns_downloads(const struct plan *plan, const char *path)
{
    const char *name = name_in_home(plan, path);
    if (!name)
        return false;
    CTX(cx);
    name = path_clean(&cx, name);
    return download_over(plan, name) || leads_to_download(plan, name);
}

/* A source that was missing at the launch has not been judged, so it stays missing. */
static int open_original(struct ctx *cx, const struct download *download, const char *name)
{
    if (!download->exists) {
        errno = ENOENT;
        return -1;
    }
    const char *path = concatenated(cx, download->source, name + strlen(download->name));
    return open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
}

static const char *temporary_name(struct ctx *cx)
{
    unsigned long long number;
    fill_randomly(&number, sizeof number);
    return format(cx, ".copying-%llx", number);
}

static bool is_awaited(void *call)
{
    return still_waiting(call);
}

/* Other runs see all of it or nothing. `flags` are those of renameat2. */
static void copy_file(struct call *call, int original, const struct stat *st, int folder,
                      const char *name, unsigned flags)
{
    CTX(cx);
    const char *temporary = temporary_name(&cx);
    OWNED int from = open(format(&cx, "self/fd/%d", original), O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return;
    OWNED int to =
        open_direct(folder, temporary, O_WRONLY | O_CREAT | O_EXCL, st->st_mode & ACCESSPERMS);
    if (to < 0)
        return;
    bool copied = copy_bytes(from, to, (struct pace){is_awaited, call}) == 0 &&
                  futimens(to, (struct timespec[]){st->st_atim, st->st_mtim}) == 0;
    fd_close(&to); /* or the file could not be executed yet */
    if (!copied || renameat2(folder, temporary, folder, name, flags) < 0)
        unlinkat(folder, temporary, 0);
}

static void copy_link(int original, int folder, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlinkat(original, "", target, sizeof target - 1) > 0)
        (void)!symlinkat(target, folder, name);
}

/* An index grows as the host fetches more. It is replaced before this run has used it, or not at
 * all, and an empty file never is: the run may hold a lock on either. */
static bool is_outdated(const struct call *call, const struct stat *copy, const struct stat *st)
{
    if (!S_ISREG(copy->st_mode) || !S_ISREG(st->st_mode) || !st->st_size)
        return false;
    if (st->st_mtim.tv_sec > call->warden->started)
        return false;
    return time_order(st->st_mtim, copy->st_mtim) > 0;
}

/* It can no longer be completed, and a tool would take it for a whole package. */
static void remove_copied_folder(struct call *call, int folder, const char *path)
{
    if (check_unpinned(call, &(struct place){.path = path, .folder = folder}))
        return;
    CTX(cx);
    const char *temporary = temporary_name(&cx);
    if (renameat(folder, path_name(path), folder, temporary) == 0)
        remove_tree_at(".", folder, temporary);
}

void copy_download(struct call *call, int folder, const char *path)
{
    const char *in_home = name_in_home(call->plan, path), *name = path_name(path);
    if (!in_home || streq(name, ".") || streq(name, ".."))
        return;
    if (leads_to_download(call->plan, in_home))
        mkdirat(folder, name, S_IRWXU);
    const struct download *download = download_over(call->plan, in_home);
    if (!download)
        return;

    CTX(cx);
    struct stat copy, st;
    bool has_copy = fstatat(folder, name, &copy, AT_SYMLINK_NOFOLLOW) == 0;
    OWNED int original = open_original(&cx, download, in_home);
    if (original < 0 || fstat(original, &st) < 0) {
        if (errno == ENOENT && has_copy && S_ISDIR(copy.st_mode) && copy.st_mode & S_ISVTX)
            remove_copied_folder(call, folder, path);
    } else if (has_copy) {
        if (is_outdated(call, &copy, &st))
            copy_file(call, original, &st, folder, name, 0);
    } else if (S_ISDIR(st.st_mode)) {
        mkdirat(folder, name, COPIED_FOLDER);
    } else if (S_ISREG(st.st_mode)) {
        copy_file(call, original, &st, folder, name, RENAME_NOREPLACE);
    } else if (S_ISLNK(st.st_mode)) {
        copy_link(original, folder, name);
    }
}

void copy_downloads_in(struct call *call, const char *path)
{
    const char *name = name_in_home(call->plan, path);
    const struct download *download = name ? download_over(call->plan, name) : NULL;
    if (!download || !download->exists)
        return;
    CTX(cx);
    OWNED int folder = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    const char *source = concatenated(&cx, download->source, name + strlen(download->name));
    folder_entries entries = host_view.list(&cx, source, SIZE_MAX);
    EACH (entry, entries)
        if (folder >= 0 && still_waiting(call))
            copy_download(call, folder, path_join(&cx, path, entry->name));
}
