#include "cage-warden/files/download_layers.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/download_sets.h"
#include "cage-warden/files/home.h"
#include "linux/kernel.h"
#include "linux/scratch.h"
#include "plan/host.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mount.h>
#include <sys/stat.h>

enum { MOST_THREADS = 4 };

static const char work_folder[] = "work";

static struct {
    struct ctx cx;
    struct download_sets sets;
    VEC(int) mounts;
} taken = {.sets.lock = -1};

static pthread_t maker;
static bool has_maker;
static sem_t has_own_mounts;

/* What the threads that make the overlays share. */
struct job {
    const struct plan *plan;
    int own_set, work;
    VEC(int) other_sets;
    atomic_size_t next;
};

bool lies_in_download_layers(struct call *call, const struct place *place)
{
    const char *home = call->plan->t1 ? call->plan->home.path : call->plan->home.files;
    if (!is_in_private_home(call, place) || !path_below(place->path, home))
        return false;
    return after(place->path + strlen(home) + 1, SET_PREFIX);
}

static const char *name_of_layer(struct ctx *cx, const struct download *download)
{
    char *name = substring(cx, download->name, strlen(download->name));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '-';
    return name;
}

/* Earlier runs could write here, so no link is followed. */
static int open_folder(int dir, const char *path)
{
    return open_direct(dir, path, O_RDONLY | O_DIRECTORY, 0);
}

static int make_folder(int dir, const char *name)
{
    mkdirat(dir, name, S_IRWXU);
    return open_folder(dir, name);
}

/* What we keep open lies on the mount of the homes alone, which leads to no other host file. */
static int open_home_files(struct ctx *cx, const struct run *run)
{
    const char *id = run->plan->facts->private_home.id;
    return open_folder(run->home.store, path_join(cx, id, "files"));
}

/* From /proc/self/fd. Closes `fd` with `cx`. */
static const char *path_through(struct ctx *cx, int fd)
{
    return format(cx, "%d", fd_own(cx, fd));
}

static bool set_text(int context, const char *key, const char *value)
{
    return fsconfig(context, FSCONFIG_SET_STRING, key, value, 0) == 0;
}

/* Without "volatile", the end of each run would sync the whole file system. */
static bool set_options(int context)
{
    return set_text(context, "index", "off") && set_text(context, "xino", "off") &&
           fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0) == 0 &&
           fsconfig(context, FSCONFIG_SET_FLAG, "volatile", NULL, 0) == 0;
}

static int new_overlay(const struct job *job, const struct download *download)
{
    CTX(cx);
    const char *layer = name_of_layer(&cx, download);
    strings lower = {0};
    /* An empty layer is removed when its run ends, and would then make our listings empty. */
    EACH (set, job->other_sets) {
        const char *other = path_through(&cx, open_folder(*set, layer));
        if (host_view.list(&cx, other, 1).n)
            PUSH(&cx, lower, other);
    }
    PUSH(&cx, lower, path_through(&cx, open_folder(AT_FDCWD, download->source)));

    OWNED int context = fsopen("overlay", FSOPEN_CLOEXEC);
    if (context < 0 || !set_options(context) ||
        !set_text(context, "lowerdir", joined(&cx, &lower, ":")) ||
        !set_text(context, "upperdir", path_through(&cx, make_folder(job->own_set, layer))) ||
        !set_text(context, "workdir", path_through(&cx, make_folder(job->work, layer))) ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    unsigned flags = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
    if (job->plan->policy->map_exec == MAP_GRANTED)
        flags |= MOUNT_ATTR_NOEXEC;
    return fsmount(context, FSMOUNT_CLOEXEC, flags);
}

static void *make_overlays(void *shared)
{
    struct job *job = shared;
    for (size_t i; (i = job->next++) < taken.mounts.n;)
        taken.mounts.at[i] = new_overlay(job, &job->plan->home.downloads.at[i]);
    return NULL;
}

static void make_overlays_in_parallel(struct job *job)
{
    cpu_set_t processors;
    size_t wanted = taken.mounts.n < MOST_THREADS ? taken.mounts.n : MOST_THREADS, started = 0;
    if (sched_getaffinity(0, sizeof processors, &processors) == 0 &&
        (size_t)CPU_COUNT(&processors) < wanted)
        wanted = (size_t)CPU_COUNT(&processors);
    pthread_t others[MOST_THREADS];
    while (started + 1 < wanted && pthread_create(&others[started], NULL, make_overlays, job) == 0)
        started++;
    make_overlays(job);
    while (started)
        pthread_join(others[--started], NULL);
}

/* Layers must lie on mounts of the maker's namespace. It has a copy of the host's, so that the
 * launcher need not wait before it changes the root. The copy ends with the thread. */
static void *make_layers(void *argument)
{
    const struct run *run = argument;
    bool has_copy = unshare(CLONE_NEWNS) == 0;
    sem_post(&has_own_mounts);
    CTX(cx);
    OWNED int home = open_home_files(&cx, run);
    if (!has_copy || chdir("/proc/self/fd") < 0 ||
        !take_download_set(&taken.cx, home, run->home.lock, &taken.sets))
        return NULL;
    remove_tree_at("/proc", taken.sets.lock, work_folder); /* if the last warden was killed */

    OWNED int files = open_folder(AT_FDCWD, run->plan->home.files);
    struct job job = {.plan = run->plan};
    job.own_set = fd_own(&cx, open_folder(files, taken.sets.own));
    job.work = fd_own(&cx, make_folder(job.own_set, work_folder));
    EACH (name, taken.sets.others)
        PUSH(&cx, job.other_sets, fd_own(&cx, open_folder(files, *name)));
    make_overlays_in_parallel(&job);
    return NULL;
}

void start_download_layers(struct ctx *cx, struct run *run)
{
    const struct plan *plan = run->plan;
    if (!plan->t1 || !plan->home.downloads.n)
        return;
    while (taken.mounts.n < plan->home.downloads.n)
        PUSH(cx, taken.mounts, -1);
    sem_init(&has_own_mounts, 0, 0);
    has_maker = pthread_create(&maker, NULL, make_layers, run) == 0;
    if (has_maker)
        TEMP_FAILURE_RETRY(sem_wait(&has_own_mounts));
}

void await_download_layers(void)
{
    if (has_maker)
        pthread_join(maker, NULL);
}

void attach_download_layers(struct ctx *cx, const struct run *run)
{
    const struct private_home *home = &run->plan->home;
    if (!taken.mounts.n)
        return;
    /* Its next message is the listener. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){run->channel, POLLIN, 0}, 1, -1));
    for (size_t i = 0; i < taken.mounts.n; i++) {
        OWNED int mount = taken.mounts.at[i];
        OWNED int target =
            open_folder(AT_FDCWD, path_join(cx, home->path, home->downloads.at[i].name));
        move_mount(mount, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
    }
}

/* A layer that once held something may be another run's lower layer. */
static bool has_always_been_empty(const char *layer)
{
    struct statx st;
    const unsigned wanted = STATX_BTIME | STATX_MTIME;
    return statx(taken.sets.lock, layer, AT_SYMLINK_NOFOLLOW, wanted, &st) == 0 &&
           time_order(time_of(st.stx_mtime), time_of(st.stx_btime)) == 0;
}

void release_download_layers(const struct run *run)
{
    if (taken.sets.lock < 0)
        return;
    CTX(cx);
    remove_tree_at(".", taken.sets.lock, work_folder);
    bool is_alone = !home_is_in_use(run->home.lock);
    EACH (download, run->plan->home.downloads) {
        const char *layer = name_of_layer(&cx, download);
        if (is_alone || has_always_been_empty(layer))
            remove_folder(taken.sets.lock, layer);
    }
    OWNED int files = open_home_files(&cx, run);
    remove_folder(files, taken.sets.own);
    fd_close(&taken.sets.lock);
}
