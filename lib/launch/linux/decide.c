/* The first half of a launch: from the options to a plan. */
#include "base/path.h"
#include "base/plain.h"
#include "base/text.h"
#include "launch/command.h"
#include "launch/helper.h"
#include "launch/linux/facts.h"
#include "launch/linux/journals.h"
#include "launch/linux/state.h"
#include "launch/linux/trust.h"
#include "launch/pipes.h"
#include "launch/process.h"
#include "linux/namespaces.h"
#include "linux/parallel.h"
#include "linux/probe.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Processes are known by their entries there. */
static bool open_proc(struct ctx *cx, struct launch *l)
{
    if (!check_proc(cx))
        return false;
    l->run.proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return l->run.proc >= 0 || fail_errno(cx, "cannot open /proc");
}

bool launch_check_caller(struct ctx *cx, struct launch *l, const char *report)
{
    l->decided.kept = descriptors_to_keep(cx, l->options, report);
    return check_identity(cx) && open_proc(cx, l);
}

void launch_start_namespaces(struct launch *l)
{
    if (!l->options->ceiling.no_namespaces)
        l->namespaces = ns_helper_start();
}

bool launch_read_source(struct ctx *cx, struct launch *l, struct source *source)
{
    if (!source_read(cx, l->options, source)) {
        ns_helper_dismiss(&l->namespaces);
        if (source->policy.needs_hand_over)
            launch_hand_over_policy(cx, l, source);
        return false;
    }
    return is_plain_launcher || withhold_secrets(cx, &source->policy, l->argv + 1, &l->secrets);
}

bool launch_bind_policy(struct ctx *cx, struct launch *l, const struct source *source)
{
    struct decision *d = &l->decided;
    ns_helper_choose_network(&l->namespaces, wants_own_network(&source->policy),
                             policy_allows_hosts(&source->policy));
    struct facts user = {.placeholders = l->secrets.placeholders};
    probe_user(cx, &user);
    if (!prepare_bound(cx, l->options, source, &user, &d->asked))
        return false;
    return approval_decide(cx, &d->asked, &d->approved, &d->approval);
}

bool launch_read_policy(struct ctx *cx, struct launch *l, const char *report)
{
    if (!launch_check_caller(cx, l, report))
        return false;
    launch_start_namespaces(l); /* as early as can be: the helper works while we plan */
    struct source source;
    return launch_read_source(cx, l, &source) && launch_bind_policy(cx, l, &source);
}

/* `kept`, and the standard streams: those that are open, or all if a terminal replaces them. */
static descriptors with_streams(struct ctx *cx, const descriptors *kept, bool replaced)
{
    descriptors all = {0};
    EACH (fd, *kept)
        PUSH(cx, all, *fd);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (replaced || fcntl(fd, F_GETFD) == 0)
            PUSH(cx, all, fd);
    return all;
}

bool launch_gather_facts(struct ctx *cx, struct launch *l, const struct needs *needs)
{
    struct decision *d = &l->decided;
    d->inherited = with_streams(cx, &d->kept, needs->terminal);
    const descriptors *from_caller = needs->terminal ? &d->kept : &d->inherited;
    const char *name = d->approval.program ? d->approval.program : *l->options->command;
    d->candidates = command_candidates(cx, &d->approved.bound, d->approved.facts.cwd, name);
    return facts_for_run(cx, &d->approved, needs, from_caller, &d->candidates, &d->facts);
}

static struct kernel ask_kernel(struct ctx *cx, struct launch *l, bool namespaces)
{
    bool signed_tcp = !namespaces && wants_servers(&l->decided.approved.bound);
    return probe_kernel(cx, l->options->ceiling, namespaces, signed_tcp);
}

/* A relay must start before the warden, so one that needs the whole plan rules this out. */
static bool start_warden_early(struct ctx *cx, struct launch *l, const struct rules *grants,
                               struct kernel kernel)
{
    if (grants->facts->relays && !has_direct_relay(l))
        return true;
    struct rules rules = rules_with_kernel(cx, grants, kernel);
    struct plan *outline = &l->decided.outline;
    if (!plan_lower(cx, &rules, outline) || outline->gaps || !outline->warden)
        return true;
    if (must_stay(l, outline))
        return true;
    /* A rule that is not gathered yet could call for a listener, and that for a relay. */
    if (!outline->listener && outline->facts->features & HAS_LISTENER)
        return true;
    return launch_enclose_early(cx, l, outline);
}

static bool make_plan(struct ctx *cx, struct launch *l)
{
    struct decision *d = &l->decided;
    struct rules gathered;
    struct gatherer *g =
        rules_gather_writable(cx, &d->approved.bound, &d->facts, run_in_parallel, &gathered);
    if (!g)
        return false;
    struct kernel kernel;
    bool is_t2 = ns_helper_has_failed(&l->namespaces);
    if (is_t2 && !start_warden_early(cx, l, &gathered, kernel = ask_kernel(cx, l, false)))
        return false;
    if (!rules_gather_rest(g))
        return false;
    if (!is_t2)
        kernel = ask_kernel(cx, l, ns_helper_succeeded(&l->namespaces));
    struct rules rules = rules_with_kernel(cx, &gathered, kernel);
    return plan_lower(cx, &rules, &d->plan);
}

static bool check_gaps(struct ctx *cx, const struct plan *plan)
{
    if (plan->gaps)
        return fail(cx, "gaps",
                    "this host (tier %s, Landlock ABI %d) cannot enforce the policy as written, so "
                    "the command was not started",
                    tier_name(plan), plan->facts->landlock_abi);
    return true;
}

/* The warden never sees a command that we refuse ourselves. */
static bool choose_program(struct ctx *cx, struct launch *l)
{
    const strings *candidates = &l->decided.candidates;
    l->decided.program = command_choose(cx, l->plan, *l->options->command, candidates);
    if (is_plain_launcher || l->decided.program || !candidates->n)
        return l->decided.program;
    const char *path =
        real_path(cx, &host_view, path_join(cx, l->plan->facts->cwd, *candidates->at));
    struct verdict verdict = rules_may(cx, &l->plan->rules, MAY_EXEC, path);
    if (!verdict.allowed || in_scratch(verdict))
        record_denial(&l->record, (struct denial){OP_EXEC, path, rule_name(verdict), false,
                                                  getpid(), .program = l->options->program});
    return false;
}

static bool prepare_undo(struct ctx *cx, struct launch *l)
{
    const struct policy *policy = &l->decided.approved.bound;
    const struct facts *facts = &l->decided.facts;
    struct run_undo *undo = &l->run.undo;
    if (!policy->undo)
        return true;
    undo->workspace = real_path(cx, &host_view, policy->workspace ? policy->workspace : facts->cwd);
    for (char **word = l->options->command; *word; word++)
        PUSH(cx, undo->command, *word);
    return journals_prepare(cx, facts->home, undo);
}

bool launch_plan(struct ctx *cx, struct launch *l)
{
    struct decision *d = &l->decided;
    bool reads_tally = d->facts.relays && !has_direct_relay(l);
    bool keeps_record = !is_plain_launcher && (d->facts.watch || reads_tally);
    if (keeps_record && !record_open(cx, &l->record, l->options->violations))
        return false;
    if (!launch_start_proxy_early(cx, l))
        return false;
    l->run.trust = trust_folder_open(cx, &d->approved.bound, d->facts.home);
    l->run.denials = denials_folder_open(cx, &d->approved.bound, d->facts.home);
    l->run.command_name = *l->options->command;
    if (!prepare_undo(cx, l) || !make_plan(cx, l) || !check_gaps(cx, &d->plan))
        return false;
    return launch_accept_plan(cx, l);
}

bool launch_accept_plan(struct ctx *cx, struct launch *l)
{
    struct decision *d = &l->decided;
    if (!approval_check_plan(cx, &d->plan, &d->approval))
        return false;
    d->cage = (struct cage){&d->asked.policy, &d->plan, d->approval.id};
    return choose_program(cx, l);
}

bool launch_decide(struct ctx *cx, struct launch *l, const struct needs *needs)
{
    return launch_read_policy(cx, l, needs->report) && launch_gather_facts(cx, l, needs) &&
           launch_plan(cx, l);
}
