#include "cagectl/undo/journals.h"

#include "base/fd.h"
#include "base/path.h"
#include "cagectl/cagectl.h"
#include "launch/linux/journals.h"
#include "linux/kernel.h"
#include "linux/tag.h"
#include "rules/repository.h"
#include "undo/seal.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>

enum {
    PAUSE_MS = 2,
    PATIENCE_MS = 2000,
    /* How long after its writer's last sign of life a change still counts as the run's. */
    UNSEEN_SECONDS = 5,
};

static bool is_of_project(struct ctx *cx, const struct run_info *info, const char *cwd,
                          const struct facts *user)
{
    EACH (tree, info->trees)
        if (path_within(cwd, *tree))
            return true;
    return *info->workspace == '/' &&
           streq(repository_of(cx, user, info->workspace), repository_of(cx, user, cwd));
}

bool journals_open(struct ctx *cx, struct journals *journals)
{
    *journals = (struct journals){0};
    struct facts user = {0};
    probe_user(cx, &user);
    const char *folder = journals_folder(cx, user.home);
    char *cwd = getcwd(NULL, 0);
    if (!cwd)
        return fail_errno(cx, "cannot find the working directory");
    journals->cwd = own(cx, cwd, free);
    if (!folder)
        return false;
    journals->runs = fd_own(cx, open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (journals->runs < 0 && errno != ENOENT)
        return fail_errno(cx, "cannot open %s", folder);
    journals->host = fd_own(cx, open("/", O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (journals->host < 0 || chdir("/proc") < 0)
        return fail_errno(cx, "cannot enter /proc");
    run_ids ids = runs_list(cx, journals->runs);
    EACH (id, ids) {
        struct run_info info;
        bool is_read = run_read(cx, journals->runs, *id, &info);
        if (info.version > JOURNAL_VERSION)
            return false;
        if (is_read && is_of_project(cx, &info, cwd, &user))
            PUSH(cx, journals->of_project, info);
    }
    return true;
}

bool journals_pick(struct ctx *cx, const struct journals *journals, const char *id,
                   struct run_info *info)
{
    long long number;
    if (id && !parse_number(id, 1, INT32_MAX, &number))
        return fail(cx, "usage", "\"%s\" is not a run's id; see cagectl changes --list", id);
    if (id) {
        OWNED int folder = run_open(journals->runs, (uint32_t)number);
        return folder >= 0 ? run_read(cx, journals->runs, (uint32_t)number, info)
                           : fail(cx, "no-run",
                                  "there is no run %s, or it has been pruned; see cagectl changes "
                                  "--list",
                                  id);
    }
    for (size_t i = journals->of_project.n; i--;) {
        *info = journals->of_project.at[i];
        if (!is_undo(info))
            return true;
    }
    return fail(cx, "no-run", "no run in this project has a journal; start one with --undo");
}

static bool has_living_member(const struct run_info *info)
{
    CTX(cx);
    folder_entries entries = host_view.list(&cx, ".", SIZE_MAX);
    long long pid;
    EACH (entry, entries)
        if (parse_number(entry->name, 1, INT32_MAX, &pid) &&
            is_living_member((pid_t)pid, info->tag))
            return true;
    return false;
}

/* A warden outlasts its command by the time that it takes to end the run and seal the journal. */
static bool lock_unless_living(struct ctx *cx, struct loaded_run *run)
{
    for (int waited = 0; flock(run->folder, LOCK_EX | LOCK_NB) < 0; waited += PAUSE_MS) {
        if (errno != EWOULDBLOCK)
            return fail_errno(cx, "cannot lock the journal of run %u", run->info.id);
        if (!is_undo(&run->info) && (run->lives = is_living_member(run->info.pid, run->info.tag)))
            break;
        if (waited == PATIENCE_MS)
            remark("waiting for the journal of run %u, which is in use", run->info.id);
        poll(NULL, 0, PAUSE_MS);
    }
    return true;
}

static bool seal_late(struct ctx *cx, const struct journals *journals, struct loaded_run *run)
{
    run->lives = run->lives || (!is_undo(&run->info) && has_living_member(&run->info));
    struct stat log = {0};
    fstatat(run->folder, "log", &log, 0);
    struct sealing sealing = {journals->host, run->folder, &run->info.trees,
                              .may_unlock = !run->lives};
    sealing.ended.tv_sec = run->lives ? INT64_MAX : log.st_mtim.tv_sec + UNSEEN_SECONDS;
    run->info.interrupted = !run->lives;
    if (!(run->changes = seal_find(cx, sealing)))
        return false;
    if (!run->lives)
        run->seal_failed = !seal_store(cx, run->folder, run->changes, &run->info);
    return true;
}

bool journals_load(struct ctx *cx, const struct journals *journals, uint32_t id,
                   struct loaded_run *run)
{
    *run = (struct loaded_run){.folder = fd_own(cx, run_open(journals->runs, id))};
    if (!run_read(cx, journals->runs, id, &run->info) || !lock_unless_living(cx, run) ||
        !run_read(cx, journals->runs, id, &run->info))
        return false;
    if (!run->info.sealed)
        return seal_late(cx, journals, run);
    return (run->changes = changes_read(cx, run->folder));
}

const char *shown_path(struct ctx *cx, const struct journals *journals, const struct item *item)
{
    const char *path = item_path(cx, item);
    if (streq(path, journals->cwd))
        return ".";
    return path_below(path, journals->cwd) && !streq(journals->cwd, "/")
               ? path + strlen(journals->cwd) + 1
               : path;
}
