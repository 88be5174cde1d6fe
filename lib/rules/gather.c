/* Turns the policy's paths, its base and the classes into one table of resolved rules. */
#include "rules/gather.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/compare.h"
#include "rules/aliases.h"
#include "rules/base.h"
#include "rules/classes.h"
#include "rules/downloads.h"
#include "rules/git.h"
#include "rules/globs.h"
#include "rules/may.h"
#include "rules/resolve.h"
#include "rules/rights.h"
#include "rules/system.h"
#include "rules/table.h"
#include "rules/unread.h"

enum { USUAL_RULES = 256 };

void add_marker(struct ctx *cx, struct rules *rules, enum effect effect, const char *path)
{
    PUSH(cx, rules->table, {.path = path, .effect = effect, .class = CLASS_NONE});
}

static void keep_links(struct gatherer *g, const links *followed)
{
    EACH (link, *followed)
        if (!path_within(link->path, "/proc"))
            PUSH(g->cx, g->rules->links, *link);
}

/* Adds a link that nobody named, if it leads into a grant or to a folder on the way to one. */
static void keep_link_to_grant(struct gatherer *g, const char *path)
{
    struct resolved to = resolve(g, path);
    EACH (rule, g->rules->table) {
        if (rule->effect != EFFECT_ALLOW)
            continue;
        if (paths_overlap(rule->path, to.path)) {
            keep_links(g, &to.links);
            return;
        }
    }
}

/* A system's other names for its folders, as where /home leads to /var/home. */
static void keep_system_links(struct gatherer *g)
{
    struct resolved root = resolve(g, "/");
    folder_entries entries = entries_of(&g->resolver, &root);
    EACH (entry, entries)
        if (entry->type == NODE_LINK)
            keep_link_to_grant(g, path_join(g->cx, "/", entry->name));
    keep_link_to_grant(g, "/var/run");
}

static void add_rule(struct gatherer *g, const struct rule *rule)
{
    if (!g->allows || !is_unreachable(g->allows, rule))
        PUSH(g->cx, g->rules->table, *rule);
}

static void drop_unreachable_rules(struct gatherer *g)
{
    struct rule_range all = {g->rules->table.at, g->rules->table.n};
    g->allows = allow_rules(g->cx, g->rules);
    g->rules->table.n = 0;
    EACH (rule, all)
        add_rule(g, rule);
}

/* Each link on the way to a rule gets a rule of its own, so that it cannot be turned elsewhere.
 * So does each folder before a "..", as a link in its place would have another parent. */
static void add_resolved(struct gatherer *g, struct rule rule, const struct resolved *to,
                         unsigned link_rights)
{
    rule.path = to->path;
    rule.type = to->node.type;
    add_rule(g, &rule);
    if (rule.effect == EFFECT_ALLOW)
        rule.effect = EFFECT_ANCHOR;
    rule.rights = link_rights;
    rule.literal = true;
    rule.type = NODE_LINK;
    EACH (link, to->links) {
        rule.path = link->path;
        add_rule(g, &rule);
    }
    rule.effect = EFFECT_ANCHOR;
    rule.rights = 0;
    rule.class = CLASS_NONE;
    EACH (folder, to->left) {
        rule.path = *folder;
        if (strings_add_once(g->cx, &g->left_folders, *folder))
            add_rule(g, &rule);
    }
}

void add_anchor(struct gatherer *g, const struct resolved *to)
{
    add_resolved(g, (struct rule){.effect = EFFECT_ANCHOR, .class = CLASS_NONE}, to, 0);
}

static bool is_kernel_file(const char *path)
{
    return path_within(path, "/proc") || path_within(path, "/sys") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

static bool leads_through(const struct resolved *r, const char *link_path)
{
    EACH (link, r->links)
        if (streq(link->path, link_path))
            return true;
    return false;
}

bool add_allow(struct gatherer *g, struct rule rule)
{
    struct resolved to = resolve(g, rule.path);
    /* The command's own entry, and with it /dev/stdout, is open to it anyway. */
    if (leads_through(&to, "/proc/self") || leads_through(&to, "/proc/thread-self"))
        return true;
    if ((to.node.type == NODE_MISSING || to.node.type == NODE_BLOCKED) && rule.optional) {
        add_anchor(g, &to);
        return true;
    }
    if (to.node.type == NODE_MISSING || to.node.type == NODE_BLOCKED)
        return fail(g->cx, "missing-path",
                    "%s: %s: %s %s; make it first, correct the path, or write "
                    "{\"path\": ..., \"optional\": true}",
                    rule.origin.layer, rule.origin.key, rule.path,
                    to.node.type == NODE_MISSING ? "does not exist" : "cannot be reached");
    if (streq(to.path, "/dev/shm") || streq(to.path, "/dev/pts"))
        return fail(g->cx, "hard-deny",
                    "%s: %s: the host's %s is never granted; set ipc.%s to give the run its own",
                    rule.origin.layer, rule.origin.key, to.path,
                    streq(to.path, "/dev/shm") ? "shm" : "pty");
    rule.effect = EFFECT_ALLOW;
    rule.class = CLASS_NONE;
    rule.fixed_path &= to.fixed_path;
    rule.direct = to.node.type == NODE_DEVICE || is_kernel_file(to.path);
    if (g->rules->policy->exec == EXEC_ANY && rule.rights & MAY_READ)
        rule.rights |= MAY_EXEC;
    if (rule.direct)
        rule.rights &= ~(unsigned)MAY_EXEC;
    keep_links(g, &to.links);
    add_resolved(g, rule, &to, 0);
    return true;
}

struct rule add_deny(struct gatherer *g, struct rule rule)
{
    struct resolved to = resolve(g, rule.path);
    /* People switch a file off by linking it to /dev/null, and Nix links dotfiles into a store
     * that everyone reads. Neither target belongs to a class. */
    if (rule.class != CLASS_NONE && to.links.n) {
        if (to.node.type == NODE_DEVICE)
            rule.rights = 0;
        else if (!to.node.ours && to.node.public && rule.rights == MAY_ALL)
            rule.rights = MAY_WRITE;
    }
    if (to.guessed)
        note_unread(g, rule.path, rule.rights, rule.class,
                    "is too long to follow, or has \"..\" after a missing folder");
    rule.effect = EFFECT_DENY;
    add_resolved(g, rule, &to, MAY_WRITE);
    rule.path = to.path;
    rule.type = to.node.type;
    return rule;
}

static void add_own_deny(struct gatherer *g, struct rule rule)
{
    rule.class = CLASS_NONE;
    rule = add_deny(g, rule);
    find_aliases(g, &rule, SEARCH_ALL_LINKS);
}

static void gather_glob(struct gatherer *g, struct rule rule)
{
    struct glob glob = glob_split(g->cx, rule.path);
    if (!glob.names.n) {
        rule.path = glob.root;
        add_own_deny(g, rule);
        return;
    }
    glob.rule = rule;
    glob.rule.effect = EFFECT_DENY;
    /* A rule that takes nothing still keeps the folders and links on its way in place. */
    rule.path = path_join(g->cx, glob.root, "*");
    rule.rights = 0;
    if (strings_add_once(g->cx, &g->glob_roots[rule.origin.kind], glob.root))
        add_deny(g, rule);
    glob.root = resolve(g, glob.root).path;
    PUSH(g->cx, g->rules->globs, glob);
}

/* A pattern that is written as a path would guard nothing. Real names can hold the same characters,
 * as app/[id] does, so the path must exist as far as the last such name. */
static bool check_not_pattern(struct gatherer *g, const struct path_rule *rule)
{
    const char *last = NULL;
    for (const char *at = rule->path; (at = strpbrk(at, "*?[")); at++)
        last = at;
    if (!last || rule->match != MATCH_TREE)
        return true;
    size_t length = (size_t)(last - rule->path) + strcspn(last, "/");
    const char *path = substring(g->cx, rule->path, length);
    const char *folder = resolve(g, path_parent(g->cx, path)).path;
    if (g->view->look(path_join(g->cx, folder, path_name(path))).type != NODE_MISSING)
        return true;
    return fail(g->cx, "bad-policy",
                "%s: %s: %s does not exist, and a plain path is no pattern; for a pattern write "
                "{\"glob\": ...}, and for this very name make it first",
                rule->origin.layer, rule->origin.key, rule->path);
}

static bool gather_policy(struct gatherer *g)
{
    struct rules *rules = g->rules;
    EACH (waiver, rules->policy->waivers) {
        if (!waiver->path) {
            rules->waived[waiver->class] = true;
            continue;
        }
        struct resolved to = resolve(g, waiver->path);
        struct rule rule = {.effect = EFFECT_WAIVE, .class = waiver->class};
        rule.origin = waiver->origin;
        add_resolved(g, rule, &to, 0);
    }
    EACH (written, rules->policy->rules) {
        struct rule rule = {.path = written->path,
                            .rights = rule_rights(rules->policy, written->kind),
                            .literal = written->match == MATCH_LITERAL,
                            .optional = written->optional,
                            .class = CLASS_NONE,
                            .origin = written->origin};
        if (written->match == MATCH_GLOB) {
            gather_glob(g, rule);
        } else if (written->kind == RULE_PROTECT || written->kind == RULE_HIDE) {
            if (!check_not_pattern(g, written))
                return false;
            add_own_deny(g, rule);
        } else if (!add_allow(g, rule)) {
            return false;
        }
    }
    return true;
}

/* Whether someone asked for this very path. A base or a preset takes what it can get. So does an
 * optional ".git", which in a linked worktree is a protected file. */
static bool is_demanded(const struct rule *rule)
{
    if (rule->optional && streq(path_name(rule->path), ".git"))
        return false;
    if (rule->origin.kind == ORIGIN_PRESET)
        return !rule->optional;
    return rule->origin.kind == ORIGIN_USER;
}

/* Takes from an allow rule what a deny rule above it forbids. If that is a class, and all that the
 * rule was written for, the author expects something that will not happen. */
static bool restrict_allow(struct ctx *cx, struct rules *rules, struct rule *rule)
{
    enum right purpose = MAY_CONNECT;
    if (rule->rights & MAY_WRITE)
        purpose = MAY_WRITE;
    else if (rule->rights & MAY_READ)
        purpose = MAY_READ;
    struct verdict verdict = rules_may(cx, rules, purpose, rule->path);
    /* Of a git folder, only some names are denied. */
    bool is_gitdir = streq(path_name(rule->path), ".git") && rule->type == NODE_FOLDER;
    if (verdict.allowed || (is_gitdir && !verdict.rule))
        return true;
    if (verdict.class != CLASS_NONE && is_demanded(rule)) {
        const char *class = class_info[verdict.class].name;
        return fail(cx, "hard-deny",
                    "%s: %s: %s is inside the hard-deny class %s; if the command must have it, add "
                    "--waive %s, or the same under \"waive\" in the policy",
                    rule->origin.layer, rule->origin.key, rule->path, class,
                    shell_word(cx, format(cx, "%s=%s", class, rule->path)));
    }
    rule->rights &= rights_at(cx, rules, rule->path);
    return true;
}

static bool gather_network(struct gatherer *g)
{
    const struct policy *policy = g->rules->policy;
    const struct facts *facts = g->rules->facts;
    EACH (port, policy->net.listen)
        EACH (other, policy->net.host_ports)
            if (*port == *other)
                return fail(g->cx, "bad-policy",
                            "port %u is in both net.listen and net.host_ports; its server is "
                            "either inside or outside, so keep one",
                            *port);
    if (policy_allows_hosts(policy) && facts->connector)
        allow_if_there(g, facts->connector,
                       (struct offer){MAY_READ | MAY_EXEC, "net.allow", false});
    EACH (file, facts->credential_files)
        add_own_deny(g, (struct rule){.path = *file,
                                      .rights = MAY_ALL,
                                      .origin = {"launcher", "the credentials of net.upstream",
                                                 ORIGIN_LAUNCHER}});
    return true;
}

struct gatherer *rules_gather_writable(struct ctx *cx, const struct policy *bound,
                                       const struct facts *facts, task_runner *run_tasks,
                                       struct rules *rules)
{
    const struct system *system = system_of(facts);
    *rules = (struct rules){.policy = bound, .facts = facts, .name_checks = system->name_checks};
    struct gatherer *g = alloc(cx, 1, sizeof *g);
    *g =
        (struct gatherer){cx, rules, facts->view, run_tasks, .resolver = resolver(cx, facts->view)};
    look_at_root(&g->resolver);
    /* Room that is never used costs nothing, but each smaller table that is outgrown does. */
    rules->table.room = USUAL_RULES + bound->rules.n;
    rules->table.at = reserve(cx, rules->table.room, sizeof *rules->table.at);
    EACH_OF (path, grant_barriers)
        add_marker(cx, rules, EFFECT_BARRIER, *path);
    if (!gather_policy(g))
        return NULL;
    sort_rules(rules);
    if (rules_waive(rules, CLASS_PROCESS_ACCESS, "/proc"))
        allow_if_there(g, "/proc", (struct offer){MAY_READ, "process-access waiver", false});
    gather_base_devices(g);
    return gather_git_worktree(g) ? g : NULL;
}

bool rules_gather_rest(struct gatherer *g)
{
    struct ctx *cx = g->cx;
    struct rules *rules = g->rules;
    const struct facts *facts = rules->facts;
    gather_base_files(g);
    gather_downloads(g);
    gather_git_user_files(g);
    if (!gather_network(g))
        return false;
    EACH (path, facts->own_files)
        add_own_deny(g, (struct rule){.path = *path,
                                      .rights = MAY_WRITE,
                                      .origin = {"launcher", "launcher-files", ORIGIN_LAUNCHER}});
    if (!facts->macos)
        keep_system_links(g);
    EACH (path, facts->passages) {
        struct resolved to = resolve(g, *path);
        keep_links(g, &to.links);
    }
    if (!facts->explains && !system_of(facts)->allows_unlisted_paths)
        drop_unreachable_rules(g);
    gather_classes(g);
    if (policy_writes(rules->policy) && !rules->waived[CLASS_TRUST_HANDOFF])
        gather_git_settings(g);
    if (facts->homes_error)
        note_unread(g, "/etc/passwd", MAY_ALL, CLASS_SECRETS, cannot_read(cx, facts->homes_error));
    sort_rules(rules);
    report_unread(g);
    EACH (rule, rules->table)
        if (rule->effect == EFFECT_ALLOW && rule->rights && !restrict_allow(cx, rules, rule))
            return false;
    return check_aliases(g);
}

bool rules_gather(struct ctx *cx, const struct policy *bound, const struct facts *facts,
                  struct rules *rules)
{
    struct gatherer *g = rules_gather_writable(cx, bound, facts, run_one_by_one, rules);
    return g && rules_gather_rest(g);
}
