#include "cagectl/answers/explain.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/plan.h"
#include "plan/way.h"
#include "policy/allow.h"
#include "policy/requests.h"
#include "rules/globs.h"
#include "rules/may.h"
#include "rules/resolve.h"
#include "rules/table.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { MOST_INTERPRETERS = 4 }; /* the kernel's limit */

struct inquiry {
    struct ctx *cx;
    const struct plan *plan;
    struct decision *d;
    enum node_type type;
};

const char *right_name(enum right right)
{
    static const char *const names[] = {
        [MAY_READ] = "read", [MAY_WRITE] = "write", [MAY_EXEC] = "exec", [MAY_CONNECT] = "connect"};
    return names[right];
}

enum right right_named(const char *name)
{
    for (enum right right = MAY_READ; right <= MAY_CONNECT; right <<= 1)
        if (streq(name, right_name(right)))
            return right;
    return 0;
}

/* Always true, for the functions that return whether they have answered the question. */
static bool decide(const struct inquiry *q, enum obstacle obstacle, const char *key,
                   const char *reason)
{
    q->d->obstacle = obstacle;
    q->d->origin = (struct origin){NULL, key, ORIGIN_NONE};
    q->d->reason = reason;
    q->d->accepted = false;
    return true;
}

static void take_verdict(const struct inquiry *q, struct verdict verdict)
{
    struct decision *d = q->d;
    const struct rule *rule = verdict.rule;
    /* The name of a granted file or tree is its folder's to change. */
    bool needs_folder = verdict.class == CLASS_RENAME_ANCHORS &&
                        !allow_over(&q->plan->rules, path_parent(q->cx, d->real), MAY_WRITE);
    if (verdict.class != CLASS_NONE && !needs_folder) {
        d->class = verdict.class;
        decide(q, OBSTACLE_CLASS, class_info[d->class].name,
               format(q->cx, "it is in the hard-deny class %s", class_info[d->class].name));
    } else if (rule) {
        d->obstacle = verdict.allowed ? OBSTACLE_NONE : OBSTACLE_RULE;
        d->origin = rule->origin;
        const char *state = "granted";
        if (!verdict.allowed)
            state = rule->rights & MAY_READ ? "hidden" : "protected";
        d->reason = format(q->cx, "%s is %s", rule->path, state);
        if (rule == glob_over(&q->plan->rules, d->query.right, d->real))
            d->reason = format(q->cx, "it matches %s, which is %s", rule->path, state);
    } else {
        decide(q, OBSTACLE_GRANT, "not-granted", "no rule grants it");
    }
}

/* A plan's mounts and grants are in path_order, with at most one of each at a path. */
static int order_to_mount(const void *path, const void *mount)
{
    return path_order(path, ((const struct mount *)mount)->path);
}

static int order_to_grant(const void *path, const void *grant)
{
    return path_order(path, ((const struct grant *)grant)->path);
}

/* What lies in a tree stands together, so a search can take all of that for a match. */
static int tree_order_to_mount(const void *tree, const void *mount)
{
    const struct mount *step = mount;
    if (step->kind == MOUNT_CWD && streq(step->path, tree))
        return 1; /* it does not count, and what is below it comes later */
    return path_within(step->path, tree) ? 0 : path_order(tree, step->path);
}

#define SEARCH(vec, path, order)                                                                   \
    ((vec).n ? bsearch(path, (vec).at, (vec).n, sizeof *(vec).at, order) : NULL)

/* The innermost mount of T1's root that holds a path. */
static struct mount mount_over(const struct plan *plan, const char *path)
{
    CTX(cx);
    for (; *path && !streq(path, "/"); path = path_parent(&cx, path)) {
        const struct mount *mount = SEARCH(plan->mounts, path, order_to_mount);
        if (mount && mount->kind <= MOUNT_COVER)
            return *mount;
    }
    return (struct mount){MOUNT_FRESH, .path = "/"};
}

static unsigned granted_rights(const struct plan *plan, const char *path)
{
    CTX(cx);
    unsigned rights = 0;
    for (;; path = path_parent(&cx, path)) {
        const struct grant *grant = SEARCH(plan->grants, path, order_to_grant);
        if (grant)
            rights |= grant->rights;
        if (!*path || streq(path, "/"))
            return rights;
    }
}

/* Whether the run finds the host's entry there, or a folder or link that stands for it. */
static bool is_present(const struct plan *plan, const char *path)
{
    enum mount_kind over = plan->t1 ? mount_over(plan, path).kind : MOUNT_BIND;
    if (over == MOUNT_BIND)
        return true;
    if (over == MOUNT_COVER)
        return false;
    return streq(path, "/") || SEARCH(plan->mounts, path, tree_order_to_mount);
}

/* What Landlock and the mounts allow, where no warden has a say. */
static bool kernel_allows(const struct plan *plan, enum right right, const char *path)
{
    if (plan->facts->macos) /* the profile says what the evaluator says */
        return true;
    unsigned rights = granted_rights(plan, path);
    if (!plan->t1)
        return rights & right;
    struct mount mount = mount_over(plan, path);
    if (!mount.writable && !mount.devices)
        rights &= ~(unsigned)MAY_WRITE;
    if (!mount.mappable)
        rights &= ~(unsigned)MAY_EXEC;
    return mount.kind == MOUNT_BIND && rights & right;
}

static bool ask_own_process(const struct inquiry *q, const links *followed)
{
    const struct plan *plan = q->plan;
    bool own = false, self = false;
    EACH (link, *followed) {
        self |= streq(link->path, "/proc/self") || streq(link->path, "/proc/thread-self");
        if (self && !fnmatch("/proc/*/fd/*", link->path, 0))
            return decide(q, OBSTACLE_NONE, "descriptors",
                          "it opens a descriptor again, for no more than that allows");
        own = self && path_below(q->d->real, "/proc");
    }
    if (!own || q->d->query.right != MAY_READ)
        return false;
    if (!plan->t1 && !plan->read_traps && !rules_waive(&plan->rules, CLASS_PROCESS_ACCESS, "/proc"))
        q->d->caveat = "on tier t2 this holds for the command alone; its descendants need "
                       "--waive process-access=/proc";
    return decide(q, OBSTACLE_NONE, "process", "the command reads its own entry in /proc");
}

/* On T2 the warden leads a name in /tmp to the run's own, unless the run needs the host's. */
static bool leads_to_own_tmp(struct ctx *cx, const struct plan *plan, const char *path)
{
    if (!(plan->read_traps & TRAP_FOR_TMP) || !path_within(path, "/tmp"))
        return false;
    if (streq(path, "/tmp"))
        return true;
    size_t start = strlen("/tmp/");
    const char *top = substring(cx, path, start + strcspn(path + start, "/"));
    if (plan->facts->home && path_within(plan->facts->home, top))
        return false;
    return !leads_to_grant(plan, top);
}

/* On T2 an open follows any link, but a program that replaces the file must read the link first. */
static bool lacks_link(const struct inquiry *q, const char *link)
{
    const struct plan *plan = q->plan;
    if (!is_present(plan, link) || leads_to_own_tmp(q->cx, plan, link))
        return true;
    if (plan->t1 || !plan->read_traps || !q->d->query.replace)
        return false;
    return !allow_over(&plan->rules, link, MAY_READ) && !leads_to_grant(plan, link);
}

/* The warden lacks the rules that no grant reaches, as a launch leaves those out. */
static bool warden_hides(const struct inquiry *q, const char *path, struct verdict verdict)
{
    const struct rules *rules = &q->plan->rules;
    if (!q->plan->read_traps || verdict.allowed || !verdict.rule)
        return false;
    return glob_over(rules, MAY_READ, path) ||
           !is_unreachable(allow_rules(q->cx, rules), verdict.rule);
}

/* While it hides files, the warden follows no link that the policy or a pattern hides. */
static void ask_hidden_link(const struct inquiry *q, const char *link)
{
    if (!(q->plan->read_traps & TRAP_TO_HIDE) || q->d->query.right == MAY_CONNECT)
        return;
    struct verdict verdict = rules_may(q->cx, &q->plan->rules, MAY_READ, link);
    if (!warden_hides(q, link, verdict) || in_scratch(verdict))
        return;
    if (verdict.class != CLASS_NONE && !glob_over(&q->plan->rules, MAY_READ, link))
        return;
    take_verdict(q, verdict);
    q->d->denied_at = link;
    q->d->reason = format(q->cx, "it leads through the link %s, which is hidden", link);
}

static void ask_links(const struct inquiry *q, const links *followed)
{
    EACH (link, *followed) {
        if (q->d->obstacle || path_within(link->path, "/proc"))
            continue;
        if (lacks_link(q, link->path))
            decide(q, OBSTACLE_GRANT, "not-granted",
                   format(q->cx, "the run lacks the link %s, which no rule covers or leads through",
                          link->path));
        else
            ask_hidden_link(q, link->path);
    }
}

static bool opens_new_terminal(const struct plan *plan, enum right right, const char *path)
{
    if (!plan->policy->pty)
        return false;
    if (!streq(path, "/dev/ptmx") && !streq(path, "/dev/pts/ptmx"))
        return false;
    if (plan->t1 || plan->facts->macos)
        return right == MAY_READ || right == MAY_WRITE;
    return right == MAY_WRITE && plan->guard;
}

/* The run's own tmp, shared memory and terminals stand where the host has its own. */
static bool ask_scratch(const struct inquiry *q)
{
    const struct plan *plan = q->plan;
    const char *path = q->d->real;
    enum right right = q->d->query.right;
    if (opens_new_terminal(plan, right, path))
        return decide(q, OBSTACLE_NONE, "ipc.pty", "the run makes terminals of its own");
    if (plan->facts->macos && plan->policy->base != BASE_NONE && right == MAY_READ &&
        streq(path, "/"))
        return decide(q, OBSTACLE_NONE, "base", "the loader lists the root");
    const char *place = NULL, *actual = path;
    if (plan->shm && path_below(path, "/dev/shm")) {
        place = "/dev/shm";
        actual = concatenated(q->cx, plan->shm, path + strlen(place));
    } else if (leads_to_own_tmp(q->cx, plan, path)) {
        place = "/tmp";
        actual = concatenated(q->cx, plan->tmp, path + strlen(place));
    }
    const struct rule *scratch = scratch_at(&plan->rules, actual);
    if (!scratch)
        return false;
    if (!place)
        place = scratch->path;
    const char *key = scratch->origin.key;
    if (path_below(nearest_existing(q->cx, plan->facts->view, path), place)) {
        if (plan->shm && streq(scratch->path, plan->shm))
            return false;
        return decide(q, OBSTACLE_GRANT, key,
                      format(q->cx, "the run's own %s masks the host's", place));
    }
    struct verdict verdict = rules_may(q->cx, &plan->rules, right, actual);
    if (!in_scratch(verdict)) {
        take_verdict(q, verdict);
        return true;
    }
    if (verdict.allowed)
        return decide(q, OBSTACLE_NONE, key,
                      format(q->cx, "%s is the run's own, and goes with it", place));
    return decide(q, OBSTACLE_HOST, key,
                  format(q->cx, "%s is the run's own, but not for this", place));
}

static struct verdict evaluate(const struct inquiry *q, const char *path)
{
    const struct query *query = &q->d->query;
    bool makes_name = query->entry || q->type == NODE_FOLDER || q->type == NODE_MISSING;
    if (query->right == MAY_WRITE && makes_name)
        return rules_may_change(q->cx, &q->plan->rules, CHANGE_PLACE_FILE, path);
    return rules_may(q->cx, &q->plan->rules, query->right, path);
}

/* The rules allow it, and the kernel is not told to. */
static void blame_tier(const struct inquiry *q, const char *path)
{
    if (q->d->query.right == MAY_CONNECT) {
        decide(q, OBSTACLE_HOST, "tier", "this host gives the run no such socket");
        return;
    }
    const char *reason = "its folder is granted entry by entry, and it is not among them";
    if (strings_have(&q->plan->split, path))
        reason = "it holds something hidden, so on tier t2 it cannot be listed";
    decide(q, q->type == NODE_MISSING ? OBSTACLE_GRANT : OBSTACLE_HOST, "tier", reason);
}

static const char *accepted_loss(const struct plan *plan)
{
    EACH (shortfall, plan->shortfalls)
        if (shortfall->accept == ACCEPT_DROP_PROTECT || shortfall->accept == ACCEPT_START_SNAPSHOT)
            return accept_names[shortfall->accept];
    return NULL;
}

/* Removing or replacing the other name leaves the file as it is. */
static void ask_other_names(const struct inquiry *q)
{
    struct decision *d = q->d;
    if (d->obstacle || d->query.entry || q->type != NODE_FILE)
        return;
    struct node node = q->plan->facts->view->look(d->real);
    EACH (file, q->plan->rules.denied_files) {
        if (file->device != node.device || file->inode != node.inode)
            continue;
        struct verdict verdict = rules_may(q->cx, &q->plan->rules, d->query.right, file->path);
        if (verdict.allowed || !(file->rights & d->query.right))
            continue;
        take_verdict(q, verdict);
        d->denied_at = file->path;
        d->reason = format(q->cx, "it is another name of %s, and %s", file->path, d->reason);
        return;
    }
}

/* The warden cannot hand over a device with less than its own right to control it. */
static void ask_device(const struct inquiry *q, struct verdict verdict)
{
    const struct plan *plan = q->plan;
    if (q->d->obstacle || q->d->query.right != MAY_READ || !(plan->read_traps & TRAP_TO_HIDE))
        return;
    if (q->type == NODE_DEVICE && verdict.allowed && verdict.rule->direct &&
        !allow_over(&plan->rules, q->d->real, MAY_WRITE))
        decide(q, OBSTACLE_HOST, "tier",
               "while the warden hides files, a device must be granted for writing too");
}

/* On T2, a warden that sees the run's reads lists a split folder for it. */
static bool is_lowered(const struct plan *plan, enum right right, const char *path)
{
    if (right == MAY_CONNECT)
        return plan->unix_sockets && is_present(plan, path);
    if (right == MAY_READ && !plan->t1 && plan->read_traps && strings_have(&plan->split, path))
        return true;
    return kernel_allows(plan, right, path);
}

static bool lists_way(const struct inquiry *q, const char *path, struct verdict verdict)
{
    if (!q->plan->t1)
        return has_way_listing(q->plan, path);
    return is_present(q->plan, path) && !warden_hides(q, path, verdict);
}

static void ask_file(const struct inquiry *q)
{
    const struct plan *plan = q->plan;
    struct decision *d = q->d;
    enum right right = d->query.right;
    bool folder = q->type == NODE_FOLDER, inside = folder && right == MAY_WRITE && !d->query.entry;
    /* To write a folder is to make a file in it, here one whose name no class knows. */
    const char *path = inside ? path_join(q->cx, d->real, "#") : d->real;
    struct verdict verdict = evaluate(q, path);
    bool lowered = is_lowered(plan, right, path);
    take_verdict(q, verdict);
    if (folder && right == MAY_READ && !lowered && lists_way(q, path, verdict)) {
        d->caveat = "the list shows only what is granted there";
        if (!verdict.allowed)
            decide(q, OBSTACLE_NONE, "tier", "the way to a grant can be listed");
    } else if (verdict.allowed && !lowered) {
        blame_tier(q, path);
    } else if (!verdict.allowed && lowered && right == MAY_WRITE && !plan->guard &&
               accepted_loss(plan)) {
        decide(q, OBSTACLE_NONE, "accept",
               format(q->cx, "%s, but %s is accepted", d->reason, accepted_loss(plan)));
        d->accepted = true;
    }
    if (!d->obstacle && d->query.entry && plan->t1 && streq(mount_over(plan, path).path, path))
        decide(q, OBSTACLE_HOST, "tier",
               "it is granted more than its folder, so on tier t1 it is a mount point");
    ask_other_names(q);
    ask_device(q, verdict);
    if (d->obstacle && !plan->t1 && !plan->listener && right == MAY_WRITE &&
        streq(path_parent(q->cx, path), "/tmp"))
        d->caveat = "without a warden, fs.tmp gives the run a folder of its own at $TMPDIR instead";
    if (plan->policy->undo && right == MAY_WRITE && !d->obstacle && verdict.allowed &&
        !in_scratch(verdict) && !verdict.rule->direct)
        d->caveat = "fs.undo records the change first, and it fails if the original cannot be kept";
    if (d->class == CLASS_TRUST_HANDOFF && d->obstacle && plan->guard)
        d->caveat = "in a repository it can still be replaced by harmless content, or by a version "
                    "that cagectl trust has recorded; see GIT in cage-policy(5)";
    if (q->type == NODE_BLOCKED || (q->type == NODE_MISSING && right != MAY_WRITE))
        d->caveat = "the path does not exist now, or cannot be reached";
}

/* The folders above a new file must be made first, and a waiver for the file does not cover them.
 * The outermost one that is denied gives the answer. */
static void ask_missing_folders(const struct inquiry *q)
{
    struct decision *d = q->d;
    const char *existing = nearest_existing(q->cx, q->plan->facts->view, d->real);
    for (const char *folder = path_parent(q->cx, d->real); path_below(folder, existing);
         folder = path_parent(q->cx, folder)) {
        struct verdict verdict =
            rules_may_change(q->cx, &q->plan->rules, CHANGE_MAKE_FOLDER, folder);
        if (verdict.allowed || (!verdict.rule && verdict.class == CLASS_NONE))
            continue;
        take_verdict(q, verdict);
        d->denied_at = folder;
        d->caveat = format(q->cx,
                           "the folder %s is missing and cannot be made; if you make it first, a "
                           "narrower change may do",
                           folder);
    }
}

static void ask_hosts_path(struct inquiry *q)
{
    const struct query *query = &q->d->query;
    struct resolver own = resolver(q->cx, q->plan->facts->view);
    struct resolved to = resolve_with(query->resolver ? query->resolver : &own, query->path);
    q->d->real = q->d->denied_at = to.path;
    q->type = to.node.type;
    if (!ask_own_process(q, &to.links) && !ask_scratch(q)) {
        ask_file(q);
        /* Without the guard, nothing that is missing at the start is protected. */
        if (q->d->query.right == MAY_WRITE && (q->plan->guard || q->plan->facts->macos))
            ask_missing_folders(q);
    }
    ask_links(q, &to.links);
}

const struct plan *without_private_home(struct ctx *cx, const struct plan *plan)
{
    struct plan *bare = alloc(cx, 1, sizeof *bare);
    *bare = *plan;
    bare->rules = rules_without_home(cx, &plan->rules);
    return bare;
}

static bool is_private(const struct inquiry *q, const char *path)
{
    const struct home_entry *entry = home_entry_at(&q->plan->home, path);
    if (entry)
        return !entry->shown && !q->d->query.entry;
    return is_private_path(&q->plan->home, path);
}

/* A question about a file that the host has, or that a rule denies, is about the host's file. */
static void ask_path(struct inquiry *q)
{
    const struct plan *plan = q->plan;
    struct decision *d = q->d;
    if (d->query.without_home)
        q->plan = d->query.without_home;
    else if (plan->home.path)
        q->plan = without_private_home(q->cx, plan);
    ask_hosts_path(q);
    q->plan = plan;
    if (!is_private(q, d->real))
        return;
    bool is_listed = home_entry_at(&plan->home, d->real);
    bool is_denied = d->obstacle == OBSTACLE_CLASS || d->obstacle == OBSTACLE_RULE;
    if (!is_listed && (is_denied || q->type != NODE_MISSING)) {
        if (d->obstacle)
            d->caveat = "this is about the host's file; under that name the run reads and writes "
                        "its private home";
        return;
    }
    d->class = CLASS_NONE;
    d->caveat = is_listed ? "of the host's files there, the run sees only those granted" : NULL;
    if (d->query.right == MAY_EXEC && plan->policy->map_exec == MAP_GRANTED)
        decide(q, OBSTACLE_HOST, "fs.home", "it lies in the private home, where nothing may run");
    else
        decide(q, OBSTACLE_NONE, "fs.home",
               "it lies in the private home, and the real home does not change");
}

/* What the proxy does with the requests to an allowed host, to follow a sentence. */
static const char *request_words(struct ctx *cx, const struct policy *policy,
                                 const struct host_entry *host)
{
    const char *words = "";
    host_list rules = request_rules(cx, policy, host);
    EACH (rule, rules)
        words =
            format(cx, "%s%s%s", words, *words ? " and " : ", but only as ", entry_words(cx, rule));
    EACH (credential, policy->net.credentials)
        if (credential_reaches(credential, host))
            words = format(cx, "%s; it gets the key in %s", words, credential->env);
    if (policy->net.upstream && bypasses_upstream(policy, host))
        words = concatenated(cx, words, "; it is reached without the upstream proxy");
    return words;
}

static void ask_host(const struct inquiry *q)
{
    const struct policy *policy = q->plan->policy;
    const struct host_entry *host = &q->d->query.host, *entry = NULL;
    EACH (listed, policy->net.allow)
        if (!entry && host_entry_covers(listed, host))
            entry = listed;
    bool local = host_is_loopback(host), relayed = false;
    EACH (port, policy->net.host_ports)
        relayed |= local && *port == host->port;
    if (q->plan->net == NET_ALL) {
        decide(q, OBSTACLE_NONE, "net", "the network is open");
    } else if (relayed) {
        decide(q, OBSTACLE_NONE, "net.host_ports", "that port of the host is granted");
    } else if (policy_reaches(policy, host)) {
        const char *key = !entry ? "net.public" : entry->implied ? "net.credentials" : "net.allow";
        decide(q, OBSTACLE_NONE, key,
               format(q->cx, "%s is allowed%s", entry ? entry->text : "any public host",
                      request_words(q->cx, policy, host)));
        q->d->caveat = "only through the run's proxy, which refuses a name that leads to a private "
                       "address; no name was looked up";
    } else {
        decide(q, OBSTACLE_GRANT, q->plan->net == NET_LISTED ? "net.allow" : "net",
               "no rule grants it");
        if (local && q->plan->net != NET_NONE)
            q->d->caveat = "this is about the host's server; the run can reach its own";
    }
}

struct decision explain_one(struct ctx *cx, const struct plan *plan, struct query query)
{
    struct decision d = {.query = query, .real = query.path, .class = CLASS_NONE};
    struct inquiry q = {cx, plan, &d, NODE_MISSING};
    if (plan->gaps)
        decide(&q, OBSTACLE_GAPS, "gaps", "this host cannot enforce the policy, so nothing starts");
    else if (query.path)
        ask_path(&q);
    else
        ask_host(&q);
    if (d.obstacle || query.right != MAY_EXEC)
        return d;
    if (plan->policy->exec == EXEC_NEVER)
        decide(&q, OBSTACLE_EXEC_NEVER, "process.exec",
               "it can be the command itself, after which nothing is executed");
    else if (plan->policy->base == BASE_NONE)
        d.caveat = "its loader and libraries need a grant too, such as \"base\": \"system\"";
    else if (!plan->policy->fork)
        d.caveat = "without process.fork, only in place of the command";
    return d;
}

static struct decision explain_replacing(struct ctx *cx, const struct plan *plan,
                                         struct query query)
{
    const struct view *view = plan->facts->view;
    const char *folder = path_parent(cx, real_path(cx, view, query.path));
    if (view->look(folder).type == NODE_FOLDER) {
        struct decision beside = explain_one(cx, plan, (struct query){MAY_WRITE, .path = folder});
        if (beside.obstacle)
            return beside;
    }
    query.entry = true;
    return explain_one(cx, plan, query);
}

static struct decision explain_executing(struct ctx *cx, const struct plan *plan,
                                         struct query query)
{
    struct decision first = explain_one(cx, plan, query), last = first;
    for (int i = 0; i < MOST_INTERPRETERS && !last.obstacle; i++) {
        const char *interpreter = query.interpreter_of(cx, last.real);
        if (!interpreter || !*interpreter)
            break;
        query.path = path_join(cx, plan->facts->cwd, interpreter);
        last = explain_one(cx, plan, query);
        last.reason = format(cx, "it needs the interpreter %s, and %s", query.path, last.reason);
    }
    return last.obstacle ? last : first;
}

struct decision explain(struct ctx *cx, const struct plan *plan, struct query query)
{
    const char *cwd = plan->facts->cwd;
    if (!plan->gaps && plan->t1 && mount_over(plan, cwd).kind == MOUNT_COVER) {
        struct decision d = {.query = query, .real = query.path, .class = CLASS_NONE};
        decide(&(struct inquiry){cx, plan, &d, NODE_MISSING}, OBSTACLE_HOST, "tier",
               format(cx, "on tier t1 nothing starts in %s, which is hidden; use --chdir", cwd));
        return d;
    }
    if (query.right == MAY_WRITE && query.replace)
        return explain_replacing(cx, plan, query);
    if (query.right == MAY_EXEC)
        return explain_executing(cx, plan, query);
    return explain_one(cx, plan, query);
}
