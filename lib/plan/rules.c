/* The sorted table of rules, and searches in it. */
#include "plan/internal.h"

#include <stdlib.h>

static int rank(char c)
{
    return c == '/' ? 1 : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' + 1 : c ? (unsigned char)c + 1 : 0;
}

/* path_order without regard to case, against the first `length` bytes of `b`. */
static int folded_order(const char *a, const char *b, size_t length)
{
    size_t i = 0;
    for (; i < length; i++)
        if (a[i] != b[i] && rank(a[i]) != rank(b[i]))
            return rank(a[i]) - rank(b[i]);
    return rank(a[i]);
}

static int rule_order(const void *left, const void *right)
{
    const struct rule *a = left, *b = right;
    int order = folded_order(a->path, b->path, strlen(b->path));
    return order ? order : (int)a->effect - (int)b->effect;
}

void sort_rules(struct plan *plan)
{
    if (plan->rules.n)
        qsort(plan->rules.at, plan->rules.n, sizeof *plan->rules.at, rule_order);
}

static size_t first_not_before(const struct plan *plan, const char *path, size_t length)
{
    size_t low = 0, high = plan->rules.n;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (folded_order(plan->rules.at[middle].path, path, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool folded_within(const char *path, const char *tree)
{
    size_t length = strlen(tree);
    return length == 1 ||
           (!strncasecmp(path, tree, length) && (!path[length] || path[length] == '/'));
}

/* Most class rules lie where nothing is granted, and would only slow every search. */
void drop_idle_rules(struct ctx *cx, struct plan *plan)
{
    struct plan allows = {0}, outermost = {0};
    EACH (rule, plan->rules)
        if (rule->effect == EFFECT_ALLOW)
            PUSH(cx, allows.rules, *rule);
    sort_rules(&allows);
    EACH (rule, allows.rules)
        if (!outermost.rules.n ||
            !folded_within(rule->path, outermost.rules.at[outermost.rules.n - 1].path))
            PUSH(cx, outermost.rules, *rule);

    const struct rule *trees = outermost.rules.at;
    size_t kept = 0;
    EACH (rule, plan->rules) {
        size_t next = first_not_before(&outermost, rule->path, strlen(rule->path));
        if ((rule->effect != EFFECT_DENY && rule->effect != EFFECT_ANCHOR) ||
            (trees && next && folded_within(rule->path, trees[next - 1].path)) ||
            (next < outermost.rules.n && folded_within(trees[next].path, rule->path)))
            plan->rules.at[kept++] = *rule;
    }
    plan->rules.n = kept;
}

struct rule_range rules_at(const struct plan *plan, const char *path, size_t length)
{
    size_t low = first_not_before(plan, path, length), high = low;
    while (high < plan->rules.n && !folded_order(plan->rules.at[high].path, path, length))
        high++;
    return (struct rule_range){plan->rules.at + low, high - low};
}

struct rule_range rules_below(const struct plan *plan, const char *path)
{
    struct rule_range at = rules_at(plan, path, strlen(path)), below = {at.at + at.n, 0};
    while (below.at + below.n < plan->rules.at + plan->rules.n &&
           folded_within(below.at[below.n].path, path))
        below.n++;
    return below;
}

bool marked(const struct plan *plan, enum effect effect, const char *path, size_t length)
{
    struct rule_range rules = rules_at(plan, path, length);
    EACH (rule, rules)
        if (rule->effect == effect && !strncmp(rule->path, path, length))
            return true;
    return false;
}
