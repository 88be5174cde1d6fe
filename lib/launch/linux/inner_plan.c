/* An inner run is planned like one on T2, with the enclosing run for its host. The outer filter is
 * fixed, so the warden can do for it only what concerns calls that it sees already. */
#include "base/path.h"
#include "base/text.h"
#include "launch/linux/inner.h"
#include "launch/linux/inner_grants.h"
#include "launch/linux/inner_home.h"
#include "launch/linux/inner_paths.h"
#include "launch/linux/inner_view.h"
#include "linux/probe.h"
#include "plan/need.h"
#include "plan/traps.h"
#include "policy/requests.h"

#include <errno.h>

static const struct construct nested_calls = {"nested-calls", .relaxation = ACCEPT_NONE},
                              nested_hide = {"nested-hide", .relaxation = ACCEPT_DROP_HIDE},
                              nested_protect = {"nested-protect",
                                                .relaxation = ACCEPT_DROP_PROTECT},
                              nested_secrets = {"nested-hide", .relaxation = ACCEPT_NONE},
                              nested_key = {"nested-key", .relaxation = ACCEPT_NONE};

static bool is_trapped(const struct inner_launch *in, enum call_group group)
{
    return in->enclosure.calls[group] == CALL_ASK;
}

static struct kernel kernel_inside(struct ctx *cx, const struct inner_launch *in)
{
    const struct launch *l = in->launch;
    struct ceiling ceiling = l->options->ceiling;
    ceiling.no_listener = true;
    if (!in->has_warden)
        return probe_kernel(cx, ceiling, false, false);
    /* Asking for Landlock's version would count as using it. */
    struct kernel kernel = probe_kernel_with_abi(cx, ceiling, in->enclosure.landlock_abi);
    kernel.features |= HAS_LISTENER | HAS_SIDECAR;
    kernel.features |= in->enclosure.features & (HAS_GETFD | HAS_SIGNED_TCP);
    return kernel;
}

/* Presets ask for these whether or not the command needs them, so the run goes on with less. */
static strings shrink_policy(struct ctx *cx, const struct enclosure *enclosure,
                             struct policy *policy)
{
    strings withheld = {0};
    if (policy->net.mode == NET_LOOPBACK && enclosure->net == NET_NONE) {
        policy->net.mode = NET_NONE;
        PUSH(cx, withheld, "net");
    }
    /* Only a warden that sees these calls can keep the runs' objects apart. */
    if (policy->sysv && enclosure->calls[CALLS_SYSV] != CALL_ASK) {
        policy->sysv = false;
        PUSH(cx, withheld, "ipc.sysv");
    }
    if (policy->shm && !enclosure->shm)
        PUSH(cx, withheld, "ipc.shm");
    if (policy->pty && !enclosure->pty)
        PUSH(cx, withheld, "ipc.pty");
    if (policy->home.kind != HOME_NONE && !enclosure->home && !enclosure->tmp) {
        policy->home.kind = HOME_NONE;
        PUSH(cx, withheld, "fs.home");
    }
    policy->shm = false; /* see add_shm */
    policy->pty &= enclosure->pty;
    return withheld;
}

/* Planning would put it in the host's /dev/shm. */
static void add_shm(struct ctx *cx, struct inner_launch *in, struct rules *rules)
{
    if (!in->launch->decided.approved.bound.shm || !in->enclosure.shm)
        return;
    in->request.flags |= INNER_SHM;
    PUSH(cx, rules->table,
         {path_join(cx, in->enclosure.shm, rules->facts->unique_name), EFFECT_SCRATCH,
          MAY_READ | MAY_WRITE, .type = NODE_FOLDER, .class = CLASS_NONE,
          .origin = {"policy", "ipc.shm", ORIGIN_LAUNCHER}});
}

static void find_path_gaps(struct ctx *cx, struct plan *plan)
{
    EACH (glob, plan->rules.globs) {
        if (glob->rule.rights & MAY_READ)
            need(cx, plan, &nested_hide, glob->rule.path);
        /* As a rule, the outer run protects a class's pattern already. */
        else if (glob->rule.class == CLASS_NONE || rights_inside(glob->rule.path) & MAY_WRITE)
            need(cx, plan, &nested_protect, glob->rule.path);
    }
    EACH (rule, plan->rules.table)
        if (is_hidden_in_writable(plan, rule))
            need(cx, plan, rule->class == CLASS_NONE ? &nested_hide : &nested_secrets, rule->path);
}

static void find_gaps(struct ctx *cx, const struct inner_launch *in, struct plan *plan)
{
    const struct policy *policy = plan->policy;
    bool has_shm = in->request.flags & INNER_SHM;
    if ((plan->guard || has_shm) && !is_trapped(in, CALLS_WRITE))
        need(cx, plan, &nested_calls, "writing");
    bool outer_has_sockets = in->enclosure.calls[CALLS_SOCKET_UNIX] != CALL_DENY;
    if (plan->unix_sockets && outer_has_sockets && !is_trapped(in, CALLS_ADDRESS))
        need(cx, plan, &nested_calls, "sockets");
    if (plan->calls[CALLS_SIGNAL].action == CALL_ASK && !is_trapped(in, CALLS_SIGNAL))
        need(cx, plan, &nested_calls, "process.signals");
    find_path_gaps(cx, plan);
    if (policy->undo)
        need(cx, plan, &nested_key, "fs.undo");
    if (policy->exec == EXEC_NEVER)
        need(cx, plan, &nested_key, "process.exec");
    if (policy->net.upstream && in->enclosure.net != NET_ALL)
        need(cx, plan, &nested_key, "net.upstream");
    if (plan->facts->placeholders.n)
        need(cx, plan, &nested_key, "net.credentials");
    if (policy_limits_requests(policy))
        need(cx, plan, &nested_key, "methods and paths in net.allow");
    if (in->launch->options->violations)
        need(cx, plan, &nested_key, "--violations");
    if (plan->proxy && !(plan->facts->features & HAS_SIGNED_TCP))
        need(cx, plan, &nested_key, "net.allow");
}

static void refuse_unless_trapped(const struct inner_launch *in, struct plan *plan,
                                  enum call_group group, int error)
{
    if (plan->calls[group].action == CALL_ASK && !is_trapped(in, group))
        plan->calls[group] = (struct call_rule){CALL_PRETEND, error, NULL};
}

/* What the inner filter allows still reaches the outer one, and through that the warden. */
static void leave_traps_to_outer_filter(const struct inner_launch *in, struct plan *plan)
{
    refuse_unless_trapped(in, plan, CALLS_OPENAT2, ENOSYS);
    refuse_unless_trapped(in, plan, CALLS_MEMFD, ENOSYS);
    refuse_unless_trapped(in, plan, CALLS_PAIR_DATAGRAM, EACCES);
    if (plan->shared_network)
        refuse_unless_trapped(in, plan, CALLS_SOCKET_UDP, EACCES);
    if (!in->enclosure.own_network)
        refuse_unless_trapped(in, plan, CALLS_SOCKET_ROUTE, EAFNOSUPPORT);
    if (plan->policy->net.listen.n)
        refuse_unless_trapped(in, plan, CALLS_SHARE_PORT, ENOPROTOOPT);
    EACH_OF (rule, plan->calls)
        if (rule->action == CALL_ASK)
            rule->action = CALL_ALLOW;
    plan->listener = plan->warden = false;
}

/* Where the warden sees no reading, only Landlock can let a process read its own entry, and it
 * cannot tell one process's from another's. */
static void share_proc(struct ctx *cx, const struct inner_launch *in, struct plan *plan)
{
    if (!in->enclosure.t1 || !plan->policy->fork)
        return;
    PUSH(cx, plan->grants, {"/proc", NODE_FOLDER, MAY_READ, .direct = true});
    note_shortfall(cx, plan, "nested-proc", "/proc", SUPPORT_APPROXIMATED);
}

static void write_request(struct ctx *cx, struct inner_launch *in, const struct plan *plan)
{
    const struct policy *policy = plan->policy;
    struct inner_request *request = &in->request;
    request->rules = plan->rules;
    request->flags |= plan->tmp ? INNER_TMP : 0U;
    request->flags |= policy->pty ? INNER_PTY : 0U;
    request->flags |= policy->sysv ? INNER_SYSV : 0U;
    request->flags |= plan->any_signal ? INNER_ANY_SIGNAL : 0U;
    request->flags |= plan->home.use == HOME_TEMPORARY ? INNER_TEMPORARY_HOME : 0U;
    request->flags |= policy->net.public ? INNER_PUBLIC : 0U;
    request->home = plan->home.files;
    request->scratch_name = plan->facts->unique_name;
    EACH (file, plan->facts->inherited)
        if (file->readable)
            PUSH(cx, request->inherited, {file->node.device, file->node.inode});
    request->net = plan->net;
    request->host_ports = policy->net.host_ports;
    request->listen = policy->net.listen;
    EACH (entry, policy->net.allow)
        PUSH(cx, request->hosts, entry->text);
}

static bool lower(struct ctx *cx, struct inner_launch *in, const struct policy *policy)
{
    struct decision *d = &in->launch->decided;
    struct rules gathered;
    if (!rules_gather(cx, policy, &d->facts, &gathered))
        return blame_outer_cage(cx);
    if (in->has_warden)
        drop_unavailable_grants(cx, &gathered);
    hide_other_homes(cx, &in->enclosure, &gathered);
    add_shm(cx, in, &gathered);
    struct rules rules = rules_with_kernel(cx, &gathered, kernel_inside(cx, in));
    return rules_refuse_other_names(cx, &rules) && plan_lower(cx, &rules, &d->plan);
}

static bool plan_without_warden(struct ctx *cx, struct inner_launch *in)
{
    struct launch *l = in->launch;
    if (!lower(cx, in, &l->decided.approved.bound))
        return false;
    if (l->plan->gaps || l->plan->warden)
        return fail(cx, "nested",
                    "this cage has no warden that could serve another inside it; start the command "
                    "from outside");
    return launch_accept_plan(cx, l);
}

bool inner_plan(struct ctx *cx, struct inner_launch *in)
{
    struct launch *l = in->launch;
    struct decision *d = &l->decided;
    if (!in->has_warden)
        return plan_without_warden(cx, in);
    d->facts.watch = d->facts.watch_reads = false;
    if (d->facts.relays && !record_open(cx, &l->record, NULL))
        return false;
    d->facts.view = inner_view(is_trapped(in, CALLS_LOOK_BY_PATH));
    d->facts.host_tmp = in->enclosure.tmp;
    if (!inner_home_choose(cx, &in->enclosure, &d->approved.bound, &d->facts))
        return false;
    struct policy *policy = alloc(cx, 1, sizeof *policy);
    *policy = policy_copy(cx, &d->approved.bound);
    name_real_places(cx, &in->enclosure, policy, &d->facts);
    strings withheld = shrink_policy(cx, &in->enclosure, policy);
    const char *tls = policy_allows_hosts(policy) ? in->enclosure.tls : NULL;
    if (tls) /* the outer proxy may open what this run sends */
        PUSH(cx, policy->rules,
             {RULE_READ, MATCH_TREE, true, tls, {"launcher", "net", ORIGIN_LAUNCHER}});
    if (!check_keys_inside(cx, &in->enclosure, policy) || !lower(cx, in, policy))
        return false;
    if (!check_paths_inside(cx, &d->plan.rules))
        return false;
    EACH (key, withheld)
        note_shortfall(cx, &d->plan, "nested-withheld", *key, SUPPORT_DROPPED);
    find_gaps(cx, in, &d->plan);
    if (d->plan.gaps)
        return fail(cx, "gaps",
                    "inside this cage the policy cannot be enforced as written, so the command was "
                    "not started");
    d->plan.tls = tls;
    d->plan.in_cage = true;
    write_request(cx, in, &d->plan);
    share_proc(cx, in, &d->plan);
    leave_traps_to_outer_filter(in, &d->plan);
    return launch_accept_plan(cx, l);
}
