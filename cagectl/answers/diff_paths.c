/* Paths are compared twice: by their text, which holds for any slots, and by asking both plans,
 * which sees this host's links and repositories. */
#include "base/data.h"
#include "base/path.h"
#include "base/text.h"
#include "cagectl/answers/diff.h"
#include "cagectl/answers/explain.h"
#include "plan/plan.h"
#include "policy/compare.h"
#include "rules/globs.h"
#include "rules/handoff.h"
#include "rules/may.h"
#include "rules/resolve.h"
#include "rules/rights.h"
#include "rules/system.h"

#include <stdlib.h>

struct comparison {
    struct ctx *cx;
    struct diff_side from, to;
    differences *found;
};

/* The run may have its own, so a grant above one of these need not reach into it. */
static const char *const private_folders[] = {"/run", "/tmp"};

static const char *key_of(struct ctx *cx, const struct path_rule *rule)
{
    const struct key *key = policy_keys;
    while (key->type != KEY_PATHS || key->field != rule->kind)
        key++;
    return key_path(cx, key);
}

/* A slot can stand for any path. */
static bool maybe_within(const char *path, const char *tree)
{
    size_t root = strcspn(path, "/");
    bool same_root = root == strcspn(tree, "/") && strncmp(path, tree, root) == 0;
    if (!same_root || path_climbs(path) || path_climbs(tree))
        return true;
    return path_surely_within(path, tree);
}

static bool maybe_overlap(const char *a, const char *b)
{
    return maybe_within(a, b) || maybe_within(b, a);
}

/* On every host, and with the names that trust-handoff guards. */
static bool covers(const struct path_rule *outer, const struct path_rule *inner)
{
    if (!path_rule_covers(outer, inner))
        return false;
    if (rule_denies(inner->kind))
        return true;
    EACH_OF (folder, private_folders)
        if (crosses_barrier(outer->path, inner->path, *folder))
            return false;
    return inner->kind != RULE_WRITE || !passes_handoff_name(inner->path + strlen(outer->path));
}

/* A policy's rules in the order of strcmp on their paths. */
struct sorted_rules {
    const struct policy *policy;
    VEC(struct path_rule) rules;
};

static int rule_order(const void *a, const void *b)
{
    return strcmp(((const struct path_rule *)a)->path, ((const struct path_rule *)b)->path);
}

static struct sorted_rules sorted_rules_of(struct ctx *cx, const struct policy *policy)
{
    struct sorted_rules sorted = {.policy = policy};
    EACH (rule, policy->rules)
        PUSH(cx, sorted.rules, *rule);
    if (sorted.rules.n)
        qsort(sorted.rules.at, sorted.rules.n, sizeof *sorted.rules.at, rule_order);
    return sorted;
}

/* Which of a rule's rights the policy does not give, or take, as well. A rule that covers it has a
 * start of its path, so each start is looked up. */
static unsigned uncovered(const struct sorted_rules *sorted, const struct path_rule *rule,
                          unsigned rights)
{
    if (!sorted->rules.n)
        return rights;
    CTX(cx);
    const struct path_rule *first = sorted->rules.at, *end = first + sorted->rules.n;
    for (size_t length = 0; length <= strlen(rule->path); length++) {
        struct path_rule start = {.path = substring(&cx, rule->path, length)};
        const struct path_rule *other =
            bsearch(&start, first, sorted->rules.n, sizeof start, rule_order);
        while (other && other > first && !rule_order(other - 1, &start))
            other--;
        for (; other && other < end && !rule_order(other, &start); other++)
            if (covers(other, rule))
                rights &= ~rule_rights(sorted->policy, other->kind);
    }
    return rights;
}

static bool may_grant(const struct comparison *c, const struct path_rule *denial, unsigned rights)
{
    const struct policy *policy = c->to.written;
    const char *home = c->to.plan->facts->home;
    if (denial->match == MATCH_GLOB)
        return true;
    EACH (rule, policy->rules)
        if (!rule_denies(rule->kind) && rule_rights(policy, rule->kind) & rights &&
            maybe_overlap(rule->path, denial->path))
            return true;
    for (const struct base_list *list = system_of(c->to.plan->facts)->bases; list->paths; list++)
        EACH_IN_DATA (listed, list->paths) {
            const char *path = listed;
            if (strchr(path, '*'))
                path = path_parent(c->cx, path);
            else
                path = path_expand(c->cx, home, path);
            if (list->base <= policy->base && list->rights & rights &&
                maybe_overlap(path, denial->path))
                return true;
        }
    return false;
}

static const char *place_of(const struct comparison *c, struct diff_side side,
                            const struct path_rule *rule)
{
    const char *path = side.plan->policy->rules.at[rule - side.written->rules.at].path;
    return rule->match == MATCH_GLOB ? NULL : real_path(c->cx, side.plan->facts->view, path);
}

static void report(const struct comparison *c, struct difference difference)
{
    EACH (earlier, *c->found)
        if (streq(earlier->subject, difference.subject) && streq(earlier->key, difference.key))
            return;
    PUSH(c->cx, *c->found, difference);
}

/* Names such as .envrc are protected at the top of a writable tree, and not further down. */
static void compare_top(const struct comparison *c, const struct path_rule *top)
{
    bool inside = false, certain = false;
    EACH (rule, c->to.written->rules) {
        if (rule->kind != RULE_WRITE)
            continue;
        if (streq(rule->path, top->path))
            return;
        inside |= maybe_within(top->path, rule->path);
        certain |= path_surely_within(top->path, rule->path);
    }
    /* On this host, a link may lead it into another tree. */
    const char *place = place_of(c, c->from, top);
    const struct rule *tree = writable_tree_over(&c->to.plan->rules, place);
    certain |= tree && path_below(place, tree->path) &&
               c->to.plan->facts->view->look(place).type == NODE_FOLDER;
    if (inside || certain)
        report(c, (struct difference){"trust-handoff",
                                      format(c->cx, "the names at the top of %s", top->path), place,
                                      MAY_WRITE, certain, .lifted = true});
}

static void compare_rules(const struct comparison *c)
{
    const struct policy *from = c->from.written, *to = c->to.written;
    struct sorted_rules before = sorted_rules_of(c->cx, from), now = sorted_rules_of(c->cx, to);
    EACH (rule, to->rules) {
        unsigned gained =
            rule_denies(rule->kind) ? 0 : uncovered(&before, rule, rule_rights(to, rule->kind));
        if (gained)
            report(c, (struct difference){key_of(c->cx, rule), rule->path, place_of(c, c->to, rule),
                                          gained, .certain = true});
        if (!rule_denies(rule->kind) && from->tmp && !to->tmp && streq(rule->path, "/"))
            report(c, (struct difference){"fs.tmp", "the host's /tmp", "/tmp", MAY_ALL,
                                          .certain = false});
    }
    EACH (rule, from->rules) {
        unsigned freed =
            rule_denies(rule->kind) ? uncovered(&now, rule, rule_rights(from, rule->kind)) : 0;
        if (freed && may_grant(c, rule, freed))
            report(c,
                   (struct difference){key_of(c->cx, rule), rule->path, place_of(c, c->from, rule),
                                       freed, .certain = true, .lifted = true});
        if (rule->kind == RULE_WRITE)
            compare_top(c, rule);
    }
}

static void compare_waivers(const struct comparison *c)
{
    const struct plan *plan = c->to.plan;
    EACH (waiver, c->to.written->waivers) {
        if (policy_waives(c->from.written, waiver))
            continue;
        const char *class = class_info[waiver->class].name;
        const char *path = plan->policy->waivers.at[waiver - c->to.written->waivers.at].path;
        struct difference found = {"waive", class, .rights = MAY_ALL, .certain = true};
        if (path) {
            found.subject = format(c->cx, "%s=%s", class, waiver->path);
            found.place = real_path(c->cx, plan->facts->view, path);
        }
        report(c, found);
    }
}

/* Whether what has been reported accounts for a right that was gained. */
static bool is_reported(const struct comparison *c, const struct decision *before,
                        const struct decision *now)
{
    const struct policy *from = c->from.written, *to = c->to.written;
    enum right right = now->query.right;
    bool by_base = now->origin.kind == ORIGIN_BASE;
    if ((by_base && to->base > from->base) || c->to.plan->rules.waived[before->class])
        return true;
    /* The run's own places, and the folders above a grant on T1, follow from another change. */
    if (now->origin.kind == ORIGIN_NONE && !now->accepted)
        return true;
    if (right == MAY_EXEC && exec_loosens(from, to))
        return true;
    EACH (found, *c->found) {
        if (streq(found->key, now->origin.key))
            return true;
        if (found->lifted && !found->place && glob_over(&c->from.plan->rules, right, now->real))
            return true;
        if (!found->place || !(found->rights & right))
            continue;
        if (path_within(now->real, found->place))
            return true;
        if (before->obstacle == OBSTACLE_HOST && path_within(found->place, now->real))
            return true;
    }
    return false;
}

/* Without a rule, the run gets at most a stand-in: a listing of the way, or a place of its own. */
static bool gains(const struct decision *before, const struct decision *now)
{
    return before->obstacle ||
           (before->origin.kind == ORIGIN_NONE && now->origin.kind != ORIGIN_NONE);
}

/* An answer can change only at the path of a rule. */
static void ask_at_rules(const struct comparison *c, const struct plan *plan)
{
    CTX(lookups);
    struct resolver r = resolver(&lookups, plan->facts->view); /* both plans are for one host */
    const struct plan *bare_to = without_private_home(&lookups, c->to.plan),
                      *bare_from = without_private_home(&lookups, c->from.plan);
    EACH (rule, plan->rules.table)
        for (enum right right = MAY_READ; right <= MAY_CONNECT; right <<= 1) {
            CTX(cx);
            struct query query = {right, rule->path, .resolver = &r, .without_home = bare_to};
            struct decision now = explain_one(&cx, c->to.plan, query);
            if (now.obstacle)
                continue;
            query.without_home = bare_from;
            struct decision before = explain_one(&cx, c->from.plan, query);
            if (!gains(&before, &now) || is_reported(c, &before, &now))
                continue;
            const char *place = format(c->cx, "%s", now.real);
            report(c, (struct difference){"on this host",
                                          format(c->cx, "%s %s", right_name(right), place), place,
                                          right, .certain = true});
        }
}

void diff_paths(struct ctx *cx, struct diff_side from, struct diff_side to, differences *found)
{
    struct comparison c = {cx, from, to, found};
    compare_rules(&c);
    compare_waivers(&c);
    ask_at_rules(&c, from.plan);
    ask_at_rules(&c, to.plan);
}
