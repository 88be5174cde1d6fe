#include "launch/launch.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "launch/command.h"
#include "launch/network.h"
#include "launch/relay.h"
#include "launch/report.h"
#include "linux/filters.h"
#include "linux/kernel.h"

#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

struct launch {
    struct options options;
    struct prepared prepared;
    const struct plan *plan;
    descriptors inherited; /* what the command gets */
    const char *program;
    sigset_t signal_mask; /* as we were started */
    pid_t owner;
    struct run run;
    struct relay relay;
};

static char **users_shell(struct ctx *cx)
{
    char **command = alloc(cx, 2, sizeof *command);
    const char *shell = getenv("SHELL");
    struct passwd *user = shell && *shell ? NULL : getpwuid(getuid());
    shell = user ? user->pw_shell : shell;
    command[0] = format(cx, "%s", shell && *shell ? shell : "/bin/sh");
    return command;
}

static bool check_usage(struct ctx *cx, struct options *options)
{
    if (!options_take_policy(cx, options))
        return false;
    if (options->operands.n)
        return fail(cx, "usage",
                    "unexpected \"%s\": give exactly one of POLICY, --policy-fd and --preset, and "
                    "put \"--\" before the command",
                    *options->operands.at);
    if (options->program == CAGE_EXEC_SESSION) {
        options->command = options->command ? options->command : users_shell(cx);
        return may_lead_session(cx);
    }
    return options->command || fail(cx, "usage", "no command: name one after \"--\"");
}

/* Processes are known by their entries there, and a changed identity would hide them. */
static bool check_process(struct ctx *cx, struct launch *l)
{
    if (getuid() != geteuid() || getgid() != getegid())
        return fail(cx, "system", "real and effective ids differ; do not install us setuid");
    const char *self = host_view.read_link(cx, "/proc/self");
    l->run.proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return (l->run.proc >= 0 && self && streq(self, format(cx, "%d", getpid()))) ||
           fail(cx, "system", "/proc is missing or shows another PID namespace; mount a fresh one");
}

static bool check_gaps(struct ctx *cx, const struct plan *plan)
{
    if (inside_a_run() && (plan->gaps || plan->warden))
        return fail(cx, "nested",
                    "this is already a cage, and the policy needs a warden of its "
                    "own; start it from outside");
    return !plan->gaps || fail(cx, "gaps",
                               "this host (tier %s, Landlock ABI %d) cannot enforce the policy as "
                               "written, so the command was not started",
                               plan->t1 ? "t1" : "t2", plan->facts->landlock_abi);
}

/* Everything that can refuse the launch without changing anything. */
static bool decide(struct ctx *cx, struct launch *l)
{
    struct options *options = &l->options;
    struct prepared *p = &l->prepared;
    if (!check_usage(cx, options) || !check_process(cx, l) || !prepare_policy(cx, options, p))
        return false;

    l->inherited = options->keep;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) == 0)
            PUSH(cx, l->inherited, fd);
    probe_descriptors(cx, &p->facts, &l->inherited);
    protect_descriptor(cx, &p->facts, options->status_fd);
    strings candidates = command_candidates(cx, &p->bound, p->facts.cwd, *options->command);
    EACH (path, candidates)
        PUSH(cx, p->facts.passages, path_join(cx, p->facts.cwd, *path));

    return prepare_plan(cx, p) && check_gaps(cx, l->plan) &&
           (l->program = command_choose(cx, l->plan, *options->command, &candidates));
}

static bool enter_cwd(struct ctx *cx, const struct launch *l)
{
    const char *cwd = l->plan->facts->cwd;
    return (!l->plan->t1 && !l->options.chdir) || chdir(cwd) == 0 ||
           fail_errno(cx, "cannot start in %s (--chdir names another folder)", cwd);
}

/* By a pidfd, which follows the parent process. PR_SET_PDEATHSIG follows only the thread that
 * started us, so it serves only where the parent cannot be named. */
static bool watch_owner(struct ctx *cx, struct launch *l)
{
    if (!l->plan->policy->die_with_owner)
        return true;
    if (l->plan->facts->owner_unseen)
        return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 || fail_errno(cx, "cannot follow the owner");
    l->run.owner = open_pidfd(l->owner);
    if (getppid() != l->owner)
        return fail(cx, "system", "the owner has ended already (process.die_with_owner)");
    return l->run.owner >= 0 || fail_errno(cx, "cannot follow the owner");
}

/* The world that the command and its warden share. */
static bool enclose(struct ctx *cx, struct launch *l)
{
    const struct plan *plan = l->plan;
    if (plan->t1)
        return scout_join(cx, &l->prepared.scout) && enter_root(cx, plan, &l->run.proc) &&
               (!plan->warden || warden_start(cx, &l->run));
    if (make_scratch(cx, plan) &&
        (!plan->warden || (restrict_warden(cx, plan, &l->inherited) && warden_start(cx, &l->run))))
        return true;
    remove_scratch(plan);
    return false;
}

static bool show_self(struct ctx *cx, const struct launch *l)
{
    return !l->plan->own_proc || show_process(l->run.proc, getpid()) ||
           fail_errno(cx, "cannot show the command in the run's /proc");
}

static bool filter_calls(struct ctx *cx, struct launch *l)
{
    const struct plan *plan = l->plan;
    struct sock_fprog program =
        filter_link(cx, plan->calls, plan->facts->watch && plan->listener, getpid());
    OWNED int listener = -1;
    return filter_install(cx, &program, plan->listener ? &listener : NULL) &&
           (!plan->warden || warden_hand_over(cx, &l->run, listener));
}

/* From here on, what this process may do only shrinks. The limits come last, as they could make
 * any other step fail. */
static bool confine(struct ctx *cx, struct launch *l)
{
    scout_dismiss(&l->prepared.scout);
    return show_self(cx, l) && restrict_command(cx, l->plan, &l->inherited) &&
           drop_privileges(cx, 0) && enter_cwd(cx, l) && filter_calls(cx, l) &&
           pass_only(cx, &l->inherited) && report_caged(cx, &l->prepared);
}

static void become_command(struct ctx *cx, struct launch *l)
{
    char **environment = plan_environment(cx, l->plan, l->run.proxy_port);
    if (!apply_limits(cx, l->plan->policy))
        return;
    if ((l->run.reports >= 0 && sigaction(SIGCHLD, &l->relay.on_child, NULL) < 0) ||
        sigprocmask(SIG_SETMASK, &l->signal_mask, NULL) < 0) {
        set_system_error(cx, "cannot restore the signal mask");
        return;
    }
    execvpe(l->program, l->options.command, environment);
    command_explain_failure(cx, l->plan, l->program);
}

/* A signal waits until the command can get it, and finds nothing half made. */
static bool hold_signals(struct ctx *cx, struct launch *l)
{
    sigset_t all;
    sigfillset(&all);
    return sigprocmask(SIG_SETMASK, &all, &l->signal_mask) == 0 ||
           fail_errno(cx, "cannot block signals");
}

static int print_about(const struct options *options)
{
    const char *name = program_name(options->program);
    if (options->help) {
        printf("Usage: %s [OPTION...] [POLICY] %s\n\n", name,
               options->program == CAGE_EXEC_SESSION ? "[-- COMMAND [ARG...]]"
                                                     : "-- COMMAND [ARG...]");
        options_print_help(options->program);
    } else
        printf("%s %s\n", name, VERSION);
    return fflush(stdout) ? EXIT_REFUSED : 0;
}

/* The streams are the command's alone, so that closing them has its usual effect. */
static int stay_as_relay(struct ctx *cx, struct launch *l)
{
    struct ending ending;
    retitle(l->run.title, "cage-relay");
    l->options.status_fd = -1;
    if (close_all_but(cx, (descriptors){&l->relay.reports, 1, 0}) &&
        relay_wait(cx, &l->relay, &ending))
        return relay_end_like(ending.status);
    return EXIT_REFUSED;
}

int launch_main(enum program program, char **argv)
{
    CTX(cx);
    struct launch l = {
        .options = {.program = program, .status_fd = -1},
        .prepared.scout = {-1, -1, -1, 0},
        .plan = &l.prepared.plan,
        .owner = getppid(),
        .run = {.plan = &l.prepared.plan, .owner = -1, .relay = -1, .reports = -1, .proxy = -1}};
    char **arguments = copy_arguments(&cx, argv, &l.run.title) + 1;
    bool going =
        reserve_standard_streams(&cx) && options_parse(&cx, program, arguments, &l.options);
    if (going && (l.options.help || l.options.version))
        return print_about(&l.options);

    going = going && decide(&cx, &l) && hold_signals(&cx, &l) &&
            (program != CAGE_EXEC_SESSION || lead_session(&cx)) && watch_owner(&cx, &l) &&
            (!l.plan->proxy || proxy_start(&cx, &l.run, &l.prepared.scout));
    if (going && l.plan->stay_parent) {
        scout_dismiss(&l.prepared.scout);
        going = relay_start(&cx, &l.relay, &l.run);
        if (going && l.relay.warden)
            return stay_as_relay(&cx, &l);
    }
    if (going && enclose(&cx, &l) && confine(&cx, &l))
        become_command(&cx, &l);
    scout_dismiss(&l.prepared.scout);
    return report_error(&cx, &l.options, l.plan);
}
