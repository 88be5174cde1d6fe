#include "linux/scratch.h"

#include "base/fd.h"
#include "base/text.h"
#include "linux/kernel.h"
#include "plan/host.h"

#include <dirent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

bool make_scratch(struct ctx *cx, const struct plan *plan)
{
    if (plan->t1)
        return true;
    const char *const folders[] = {plan->tmp, plan->shm, plan->tls, temporary_home(plan)};
    EACH_OF (path, folders) {
        if (!*path)
            continue;
        if (mkdir(*path, S_IRWXU) < 0 || chmod(*path, S_IRWXU) < 0)
            return fail_errno(cx, "cannot make %s (TMPDIR says where the run's tmp goes)", *path);
    }
    return true;
}

static atomic_bool frees_at_exit;

void free_folders_at_exit(void)
{
    frees_at_exit = true;
}

int remove_folder(int dir, const char *path)
{
    /* A process with threads waits for some 20 ms when it outgrows its first 64 descriptors. */
    enum { HIGHEST_KEPT = 55 };
    OWNED int folder = frees_at_exit ? open_direct(dir, path, O_PATH | O_DIRECTORY, 0) : -1;
    int result = unlinkat(dir, path, AT_REMOVEDIR);
    if (result == 0 && folder <= HIGHEST_KEPT)
        fd_take(&folder);
    return result;
}

/* Go's module cache, for one, is left read-only. chmod follows links, so it goes by descriptor. */
static int open_writable(const char *proc, int dir, const char *name)
{
    CTX(cx);
    OWNED int folder = open_direct(dir, name, O_PATH | O_DIRECTORY, 0);
    if (folder < 0)
        return -1;
    chmod(format(&cx, "%s/self/fd/%d", proc, folder), S_IRWXU);
    return open_direct(folder, ".", O_RDONLY | O_DIRECTORY, 0);
}

/* Removes the files in `name`, and moves the folders in it up into `top`. Flattening takes the
 * place of recursion, so no depth defeats it. Returns whether anything went. */
static bool flatten(const char *proc, int top, const char *name, unsigned *serial)
{
    int fd = open_writable(proc, top, name);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    bool progress = false;
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        CTX(cx);
        if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        if (!unlinkat(fd, entry->d_name, 0) || !remove_folder(fd, entry->d_name)) {
            progress = true;
            continue;
        }
        OWNED int inner = open_writable(proc, fd, entry->d_name);
        if (inner < 0)
            continue;
        if (renameat(fd, entry->d_name, top, format(&cx, ".removing-%u", ++*serial)) == 0)
            progress = true;
    }
    if (dir)
        closedir(dir);
    return !remove_folder(top, name) || progress;
}

void remove_tree_at(const char *proc, int dir, const char *path)
{
    unsigned serial = 0;
    for (bool progress = true; progress && remove_folder(dir, path) < 0;) {
        CTX(cx);
        OWNED int top = open_writable(proc, dir, path);
        folder_entries entries =
            host_view.list(&cx, format(&cx, "%s/self/fd/%d", proc, top), SIZE_MAX);
        progress = false;
        EACH (entry, entries)
            if (unlinkat(top, entry->name, 0) == 0 || flatten(proc, top, entry->name, &serial))
                progress = true;
    }
}

void remove_scratch(const struct plan *plan)
{
    const char *const folders[] = {plan->tmp, plan->shm, plan->tls, temporary_home(plan)};
    EACH_OF (path, folders)
        if (*path && !plan->t1)
            remove_tree_at("/proc", AT_FDCWD, *path);
}

void remove_unused_scratch(const struct plan *plan)
{
    const char *const folders[] = {plan->tmp, plan->shm, plan->tls, temporary_home(plan)};
    EACH_OF (path, folders)
        if (*path && !plan->t1)
            rmdir(*path);
}
