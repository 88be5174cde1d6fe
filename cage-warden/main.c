/* cage-warden: one small process outside the cage that ends the run when the command ends, and
 * answers the system calls that the kernel cannot judge alone. Four rules keep it safe and exact:
 *
 * 1. It lets a call continue only where the kernel would refuse the bad case itself, or where the
 *    decision rests on registers alone. Otherwise it performs the call on its own copy of the
 *    arguments, or fails it.
 * 2. If it dies, the run can do less, never more.
 * 3. It signals only processes that carry the run's tag, through pidfds.
 * 4. A call that it answers has the kernel's result and the kernel's effects: the same errno, and
 *    no effect if it fails. */
#include "base/path.h"
#include "cage-warden/denials.h"
#include "cage-warden/files/download_layers.h"
#include "cage-warden/files/home.h"
#include "cage-warden/files/linker.h"
#include "cage-warden/files/undo.h"
#include "cage-warden/git/protected.h"
#include "cage-warden/git/versions.h"
#include "cage-warden/net/sockets.h"
#include "cage-warden/process/lifetime.h"
#include "cage-warden/process/processes.h"
#include "cage-warden/process/sysv.h"
#include "cage-warden/serve.h"
#include "cage-warden/workers.h"
#include "linux/helpers.h"
#include "linux/privileges.h"
#include "linux/scratch.h"
#include "plan/sockets.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { LOADING_MS = 3 };
enum { PROXY_END_MS = 2500 }; /* it takes up to two seconds to pass the last bytes on */

/* Landlock's rules are on inodes, and procfs makes new ones for entries that nobody holds. */
static void pin_proc_entries(struct ctx *cx, const struct warden *w)
{
    open(format(cx, "%d", w->run.command), O_PATH | O_CLOEXEC);
    EACH (grant, w->plan->grants)
        if (path_below(grant->path, "/proc"))
            open(grant->path, O_PATH | O_CLOEXEC);
}

/* Asked before we drop our capabilities, as the command may not have dropped its own yet. */
static bool can_read_command(struct ctx *cx, const struct warden *w)
{
    char byte;
    struct iovec ours = {&byte, 1}, theirs = {(void *)w->run.readable, 1};
    return !w->plan->listener || process_vm_readv(w->run.command, &ours, 1, &theirs, 1, 0) == 1 ||
           fail_errno(cx, "cannot read the command's memory (--no-notify does without)");
}

static bool adopt_descriptors(struct ctx *cx, struct warden *w)
{
    const struct run *run = &w->run;
    if (fchdir(run->proc) < 0)
        return fail_errno(cx, "cannot enter /proc");
    if (run->proxy_ports >= 0 && !(w->admitted = map_shared(run->proxy_ports, sizeof *w->admitted)))
        return fail_errno(cx, "cannot share memory with the proxy");
    if (run->record->tally_fd >= 0 && !record_adopt(cx, run->record))
        return false;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    return run->reports < 0 || (w->children = signalfd(-1, &child, SFD_CLOEXEC)) >= 0 ||
           fail_errno(cx, "cannot watch its children");
}

static bool place_home_entries(struct ctx *cx, const struct warden *w)
{
    return !warden_places_entries(w->plan) || home_place_entries(cx, w->plan, w->run.home);
}

/* On T2 the outer Landlock ruleset already bounds us. On T1, where Landlock would forbid the
 * mounts in /proc, the run's own root does. */
static bool confine_self(struct ctx *cx, struct warden *w)
{
    if (!w->plan->t1)
        pin_proc_entries(cx, w);
    else if (has_stand_ins(w->plan) && (w->resolver = open_resolver_socket()) < 0)
        return fail_errno(cx, "cannot open the resolver's port");
    return drop_privileges(cx, warden_capabilities(w->plan)) &&
           filter_install(cx, filter_for_helper(cx, FOR_WARDEN), NULL);
}

/* A listener that is left in the channel stays open, and the command would wait on it for ever. */
static void *take_listener(void *warden)
{
    struct warden *w = warden;
    int listener = -1;
    prepare_to_record_versions(w);
    if (!fd_receive(w->run.channel, &w->run.proxy_pid, sizeof w->run.proxy_pid, &listener) ||
        listener < 0) {
        w->never_started = true;
        signal_pidfd(w->run.command_fd, SIGKILL);
        return NULL;
    }
    undo_enter_root(w);
    ioctl(listener, SET_LISTENER_FLAGS, SYNCHRONOUS_WAKE_UP);
    w->listener = listener;
    start_recording_versions(w);
    serve(w, 0);
    return NULL;
}

static bool start_threads(struct ctx *cx, struct warden *w)
{
    w->started = time(NULL);
    bool started = true;
    if (w->plan->listener)
        started = workers_start(w, serve) && processes_start(w) && start_thread(take_listener, w);
    if (started && w->run.proxy >= 0)
        started = start_thread(serve_proxy, w);
    return started || fail_errno(cx, "cannot start a thread");
}

/* Planning can take long, and whoever killed the relay meanwhile meant to end the launch. */
static bool check_relay(struct ctx *cx, const struct run *run)
{
    struct pollfd relays[] = {{.fd = run->reports}, {.fd = run->direct_relay}};
    return poll(relays, COUNT(relays), 0) == 0 ||
           fail(cx, "system", "has lost its relay, so the command was not started");
}

static void clean_up(const struct run *run)
{
    if (has_ample_descriptors())
        free_folders_at_exit(); /* a direct relay and the home's next run wait for the rest */
    if (run->plan->calls[CALLS_SYSV].action == CALL_ASK)
        remove_sysv_objects();
    release_download_layers(run);
    leave_private_home(run);
    remove_scratch(run->plan);
    if (run->proxy >= 0)
        poll(&(struct pollfd){.fd = run->proxy}, 1, PROXY_END_MS);
}

/* The launch has been refused. Under a relay it is our child, and must not be left a zombie. */
static int end_uninstructed(int channel)
{
    close(channel);
    wait(NULL);
    return EXIT_REFUSED;
}

int main(int argc, char **argv)
{
    (void)argc;
    CTX(cx);
    struct warden w = {.listener = -1, .children = -1, .resolver = -1};
    int channel = w.run.channel = helper_begin(&cx, argv);
    regain_processors(w.run.channel);
    struct flat message = flat_receive(&cx, w.run.channel);
    flat_run(&message, &w.run);
    if (message.broken)
        return end_uninstructed(channel);
    if (w.run.undo.for_linker)
        become_linker(&cx, &w.run);
    w.plan = w.run.plan;
    umask(0);
    mallopt(M_ARENA_MAX, 1); /* a heap for each thread would take longer to make than it saves */
    start_download_layers(&cx, &w.run);
    if (w.plan->t1) /* we need the host's files no more, so the launcher may change the root */
        fd_send(w.run.channel, "", 1, -1);
    recall_links_into_home(&w.run);
    fill_randomly(w.key, sizeof w.key);

    bool ready = adopt_descriptors(&cx, &w) && can_read_command(&cx, &w) &&
                 place_home_entries(&cx, &w) && linker_instruct(&cx, &w.run) &&
                 confine_self(&cx, &w);
    await_download_layers();
    if (ready)
        undo_await_ending_runs(&w.run);
    ready = ready && check_relay(&cx, &w.run) && undo_begin(&cx, &w) && judges_begin(&cx, &w);
    if (ready) {
        introduce_to_direct_relay(&w);
        attach_download_layers(&cx, &w.run);
        ready = start_threads(&cx, &w);
    }
    /* Even if we are not ready, we stay to clean up after the launcher. */
    if (!helper_report(&cx, w.run.channel, ready))
        shutdown(w.run.channel, SHUT_WR);
    if (ready) {
        /* Making the record would take the processor from the command's first calls. But a relay
         * waits for our end, and the record would then delay that. */
        if (w.run.reports < 0 && w.run.direct_relay < 0)
            poll(&(struct pollfd){w.run.command_fd, POLLIN, 0}, 1, LOADING_MS);
        denials_begin(&w);
    }
    bool timed_out = watch_run(&w);
    shutdown(w.run.proxy, SHUT_WR); /* first, as the next run may want its ports */
    undo_end(&w);
    finish_recording_versions();
    clean_up(&w.run);
    denials_end(&w);
    tell_direct_relay(&w, (struct run_news){.is_over = true,
                                            .timed_out = timed_out,
                                            .record_id = denials_record_id()});
    _exit(0); /* threads that are left use this frame */
}
