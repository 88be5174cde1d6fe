#include "launch/launch.h"

#include "base/fd.h"
#include "base/plain.h"
#include "launch/command.h"
#include "launch/linux/follower.h"
#include "launch/linux/network.h"
#include "launch/linux/seed.h"
#include "launch/linux/spawn.h"
#include "launch/linux/state.h"
#include "launch/linux/warden.h"
#include "launch/process.h"
#include "launch/report.h"
#include "linux/descriptors.h"
#include "linux/filters.h"
#include "linux/helpers.h"
#include "linux/kernel.h"
#include "linux/namespaces.h"
#include "linux/privileges.h"
#include "linux/probe.h"
#include "linux/root.h"
#include "linux/rulesets.h"
#include "linux/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* On T1 the host's root may still lie on top of ours, where a link to "/.." would lead. Another run
 * could have planted one since we planned. */
static bool enter_cwd(struct ctx *cx, const struct launch *l)
{
    const char *cwd = l->plan->facts->cwd;
    if (!l->plan->t1)
        return !l->options->chdir || enter_folder(cx, cwd);
    OWNED int folder = open_direct(AT_FDCWD, cwd, O_PATH | O_DIRECTORY, 0);
    return (folder >= 0 && fchdir(folder) == 0) || cannot_enter(cx, cwd);
}

/* By a pidfd, which follows the parent process. PR_SET_PDEATHSIG follows only the thread that
 * started us, so it serves only where the parent cannot be named. */
static bool watch_owner(struct ctx *cx, struct launch *l, const struct plan *plan)
{
    if (!plan->policy->die_with_owner)
        return true;
    if (plan->facts->owner_unseen)
        return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 || fail_errno(cx, "cannot follow the owner");
    l->run.owner = open_pidfd(l->owner);
    if (getppid() != l->owner)
        return fail(cx, "system", "the owner has ended already (process.die_with_owner)");
    return l->run.owner >= 0 || fail_errno(cx, "cannot follow the owner");
}

static bool keep_host_view(struct ctx *cx, struct launch *l, const struct plan *plan)
{
    if (!plan->facts->watch)
        return true;
    l->run.host = plan->t1 ? copy_host_root() : open("/", O_PATH | O_CLOEXEC);
    return l->run.host >= 0 || fail_errno(cx, "cannot keep the host's root in view");
}

static bool join_namespaces(struct ctx *cx, struct launch *l)
{
    struct run_undo *undo = &l->run.undo;
    if (undo->journals < 0)
        return ns_helper_join(cx, &l->namespaces);
    const char *journals = descriptor_path(cx, undo->journals);
    if (!warden_start_linker(cx, undo) || !ns_helper_join(cx, &l->namespaces))
        return false;
    undo->journals = journals ? copy_folder(journals) : -1;
    return undo->journals >= 0 || fail_errno(cx, "cannot keep the journals in view");
}

/* Through a descriptor on the host's mounts, the warden could reach all of the host's files. */
static void mount_state_folder(int *folder, const char *path)
{
    fd_close(folder);
    if (path)
        *folder = copy_folder(path);
}

static bool mount_home_store(struct ctx *cx, struct launch *l)
{
    struct open_home *home = &l->run.home;
    if (home->store < 0)
        return true;
    int store = copy_folder(l->plan->facts->private_home.store);
    if (store < 0)
        return fail_errno(cx, "cannot keep the private home in view");
    fd_close(&home->store);
    home->store = store;
    return true;
}

/* The warden starts up while we build the root. */
static bool enclose_t1(struct ctx *cx, struct launch *l)
{
    const struct plan *plan = l->plan;
    const char *trust = l->run.trust < 0 ? NULL : descriptor_path(cx, l->run.trust);
    const char *denials = l->run.denials < 0 ? NULL : descriptor_path(cx, l->run.denials);
    pid_t starter = follower_start(plan);
    if (!home_open(cx, plan, &l->run.home) || !join_namespaces(cx, l) || !mount_home_store(cx, l))
        return false;
    if (!proxy_open_port(cx, &l->run, plan))
        return false;
    mount_state_folder(&l->run.trust, trust);
    mount_state_folder(&l->run.denials, denials);
    if (!keep_host_view(cx, l, plan) || !copy_proc(cx, plan, &l->run.proc))
        return false;
    if (plan->guard && warden_may_write_proc())
        l->run.writable_proc = copy_folder("/proc");
    if (plan->warden && !(warden_start(cx, &l->run, plan) && warden_instruct(cx, &l->run)))
        return false;
    if (!home_place_entries(cx, plan, l->run.home) || !build_root(cx, plan, l->run.proc))
        return false;
    if (starter > 0) {
        share_processors(starter);
        /* Under a relay it is the warden's child, and this fails. */
        TEMP_FAILURE_RETRY(waitpid(starter, NULL, __WALL));
    }
    return ns_helper_enter_root(cx, &l->namespaces, l->run.channel);
}

static bool enclose_t2(struct ctx *cx, struct launch *l, const struct plan *plan)
{
    ns_helper_dismiss(&l->namespaces);
    l->enclosure = plan;
    if (!keep_host_view(cx, l, plan) || !make_scratch(cx, plan) ||
        !home_open(cx, plan, &l->run.home))
        return false;
    if (!proxy_open_port(cx, &l->run, plan))
        return false;
    if (!plan->warden)
        return true;
    return restrict_warden(cx, plan, &l->decided.inherited, l->run.undo.journals, l->run.trust,
                           l->run.denials) &&
           warden_start(cx, &l->run, plan);
}

static bool start_outside(struct ctx *cx, struct launch *l, const struct plan *plan)
{
    if (!watch_owner(cx, l, plan))
        return false;
    bool lacks_proxy = plan->proxy && !l->run.proxy_spawn;
    if (lacks_proxy && !proxy_start(cx, l, plan->facts->landlock_abi, plan->own_network))
        return false;
    fd_close(&l->secrets.pipe);
    return true;
}

bool launch_start_proxy_early(struct ctx *cx, struct launch *l)
{
    const struct policy *policy = &l->decided.approved.bound;
    if (policy->net.mode != NET_LISTED || !policy_allows_hosts(policy))
        return true;
    if (policy->net.host_ports.n || policy->net.listen.n)
        return true;
    /* A signal must be able to end the first walk of an audit. */
    if (l->decided.facts.relays && l->decided.facts.explains)
        return true;
    return launch_hold_signals(cx, l) &&
           proxy_start(cx, l, probe_landlock(l->options->ceiling), false);
}

bool launch_enclose_early(struct ctx *cx, struct launch *l, const struct plan *outline)
{
    return launch_hold_signals(cx, l) && start_outside(cx, l, outline) &&
           enclose_t2(cx, l, outline);
}

/* Makes the files and namespaces that the command and its warden share. */
bool launch_enclose(struct ctx *cx, struct launch *l)
{
    if (l->plan->t1)
        return enclose_t1(cx, l);
    if (!l->enclosure && !enclose_t2(cx, l, l->plan))
        return false;
    if (l->plan->warden && !warden_instruct(cx, &l->run))
        return false;
    return warden_places_entries(l->plan) || home_place_entries(cx, l->plan, l->run.home);
}

static bool show_self(struct ctx *cx, const struct launch *l)
{
    return !l->plan->own_proc || show_process(l->run.proc, getpid()) ||
           fail_errno(cx, "cannot show the command in the run's /proc");
}

static bool filter_calls(struct ctx *cx, struct launch *l)
{
    const struct plan *plan = l->plan;
    pid_t pid = l->filtered_pid ? l->filtered_pid : getpid();
    struct sock_fprog program =
        filter_for_command(cx, plan->calls, plan->facts->watch && plan->listener, pid);
    OWNED int listener = -1;
    if (!filter_install(cx, program, plan->listener ? &listener : NULL))
        return false;
    /* The warden gets the listener only once it is in the run's root. Until then, a call that the
     * filter traps would wait for ever. */
    if (plan->t1 && !ns_helper_finish(cx, &l->namespaces))
        return false;
    return !plan->warden || warden_hand_over(cx, &l->run, listener);
}

/* From here on, what this process may do only shrinks. The limits come last, as they could make
 * any other step fail. */
bool launch_confine(struct ctx *cx, struct launch *l)
{
    const struct plan *plan = l->plan;
    spawn_share_processors(l->run.spawn);
    spawn_share_processors(l->run.proxy_spawn);
    bool opens_tls = !is_plain_launcher && plan->tls && l->run.proxy_channel >= 0;
    if (opens_tls && !proxy_write_bundle(cx, &l->run))
        return false;
    if (!show_self(cx, l))
        return false;
    if (plan->reopens_terminal && !reopen_terminal(cx, &l->decided.inherited))
        return false;
    if (!restrict_command(cx, plan, &l->decided.inherited))
        return false;
    if (!drop_privileges(cx, 0))
        return false;
    if (!enter_cwd(cx, l))
        return false;
    if (!filter_calls(cx, l))
        return false;
    ns_helper_dismiss(&l->namespaces);
    if (!is_plain_launcher && !seed_home(cx, plan))
        return false;
    if (!pass_only(cx, &l->decided.inherited))
        return false;
    return report_caged(cx, l->options->status_fd, &l->decided.cage);
}

static bool restore_sigchld(struct ctx *cx, const struct launch *l)
{
    return l->run.reports < 0 || relay_restore_sigchld(cx, &l->relay.on_child);
}

void launch_execute(struct ctx *cx, struct launch *l)
{
    char **environment = plan_environment(cx, l->plan, l->run.proxy_port);
    bool has_approval = !is_plain_launcher && l->decided.approval.program;
    OWNED int approved = has_approval ? approval_open_program(cx, &l->decided.approval) : -1;
    if (has_approval && approved < 0)
        return;
    if (!apply_limits(cx, l->plan->policy))
        return;
    if (!restore_sigchld(cx, l) || !release_signals(cx, &l->signal_mask))
        return;
    if (l->record.tally)
        l->record.tally->started = true;
    if (has_approval && l->decided.approval.executable.native)
        fexecve(approved, l->options->command, environment);
    else /* an interpreter needs the script's own path */
        execvpe(l->decided.program, l->options->command, environment);
    command_explain_failure(cx, l->plan, l->decided.program);
}

/* These stay outside the cage, in the host's namespaces. */
bool launch_start_helpers(struct ctx *cx, struct launch *l)
{
    if (l->enclosure) /* launch_enclose_early has started them */
        return true;
    if (!start_outside(cx, l, l->plan))
        return false;
    if (!must_stay(l, l->plan))
        return true;
    return proxy_await_exec(cx, &l->run) && relay_start(cx, &l->relay, &l->run);
}

struct launch *launch_new(struct ctx *cx, const struct options *options, char **argv,
                          char ***arguments)
{
    struct launch *l = alloc(cx, 1, sizeof *l);
    *l = (struct launch){.options = options,
                         .namespaces = NO_NS_HELPER,
                         .secrets.pipe = -1,
                         .plan = &l->decided.plan,
                         .owner = getppid(),
                         .record = {.fd = -1, .tally_fd = -1},
                         .run = {&l->decided.plan, .record = &l->record, .writable_proc = -1,
                                 .owner = -1, .host = -1, .reports = -1, .direct_relay = -1,
                                 .undo = {.journals = -1, .linker = -1}, .home = {-1, -1},
                                 .trust = -1, .denials = -1, .channel = -1, .proxy = -1,
                                 .proxy_ports = -1, .proxy_channel = -1}};
    l->argv = copy_arguments(cx, argv, &l->title);
    *arguments = l->argv + 1;
    return l;
}

bool launch_hold_signals(struct ctx *cx, struct launch *l)
{
    if (!l->holds_signals)
        l->holds_signals = hold_signals(cx, &l->signal_mask);
    return l->holds_signals;
}

int launch_run(struct ctx *cx, struct launch *l)
{
    if (!launch_start_helpers(cx, l))
        return launch_give_up(cx, l);
    if (l->relay.warden)
        return launch_relay(cx, l);
    if (launch_enclose(cx, l) && launch_confine(cx, l))
        launch_execute(cx, l);
    return launch_give_up(cx, l);
}
