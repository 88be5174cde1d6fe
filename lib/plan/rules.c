/* The sorted table of rules, and searches in it. */
#include "plan/internal.h"

#include <stdlib.h>

static int rank(char c)
{
    return c == '/' ? 1 : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' + 1 : c ? (unsigned char)c + 1 : 0;
}

/* path_order without regard to case. */
static int folded_order(const char *a, const char *b)
{
    for (; *a && (*a == *b || rank(*a) == rank(*b)); a++)
        b++;
    return rank(*a) - rank(*b);
}

static bool folded_within(const char *path, const char *tree, size_t length)
{
    return length == 1 ||
           (!strncasecmp(path, tree, length) && (!path[length] || path[length] == '/'));
}

static bool covers(const struct rule *rule, const char *path)
{
    return folded_within(path, rule->path, rule->length);
}

static int rule_order(const void *left, const void *right)
{
    const struct rule *a = left, *b = right;
    int order = folded_order(a->path, b->path);
    return order ? order : (int)a->effect - (int)b->effect;
}

const struct rule *next_over(const struct plan *plan, const struct rule *rule)
{
    return rule->next ? &plan->rules.at[rule->next - 1] : NULL;
}

/* All that lies over a path lies over the rule before it too, or is that rule. */
static const struct rule *climb(const struct plan *plan, size_t before, const char *path)
{
    const struct rule *rule = before ? &plan->rules.at[before - 1] : NULL;
    while (rule && rule > plan->rules.at && rule[-1].next == (size_t)(rule - plan->rules.at) + 1)
        rule--;
    while (rule && !covers(rule, path))
        rule = next_over(plan, rule);
    return rule;
}

void sort_rules(struct plan *plan)
{
    struct rule *rules = plan->rules.at;
    if (plan->rules.n)
        qsort(rules, plan->rules.n, sizeof *rules, rule_order);
    for (unsigned i = 0; i < plan->rules.n; i++) {
        rules[i].length = (unsigned)strlen(rules[i].path);
        if (i && !folded_order(rules[i - 1].path, rules[i].path)) {
            rules[i].next = rules[i - 1].next;
            rules[i - 1].next = i + 1;
        } else {
            const struct rule *above = climb(plan, i, rules[i].path);
            rules[i].next = above ? (unsigned)(above - rules) + 1 : 0;
        }
    }
}

static size_t first_after(const struct plan *plan, const char *path)
{
    size_t low = 0, high = plan->rules.n;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (folded_order(plan->rules.at[middle].path, path) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct rule *first_over(const struct plan *plan, const char *path)
{
    return climb(plan, first_after(plan, path), path);
}

struct rule_range rules_below(const struct plan *plan, const char *path)
{
    struct rule_range below = {plan->rules.at + first_after(plan, path), 0};
    while (below.at + below.n < plan->rules.at + plan->rules.n &&
           folded_within(below.at[below.n].path, path, strlen(path)))
        below.n++;
    return below;
}

struct rule_range rules_at(const struct plan *plan, const char *path)
{
    size_t high = first_after(plan, path), low = high;
    while (low && !folded_order(plan->rules.at[low - 1].path, path))
        low--;
    return (struct rule_range){plan->rules.at + low, high - low};
}

const struct rule *marked(const struct plan *plan, enum effect effect, const char *path)
{
    struct rule_range rules = rules_at(plan, path);
    EACH (rule, rules)
        if (rule->effect == effect && streq(rule->path, path))
            return rule;
    return NULL;
}

const struct plan *allow_rules(struct ctx *cx, const struct plan *plan)
{
    struct plan *allows = alloc(cx, 1, sizeof *allows);
    allows->rules.at = reserve(cx, plan->rules.n, sizeof *plan->rules.at);
    EACH (rule, plan->rules)
        if (rule->effect == EFFECT_ALLOW)
            allows->rules.at[allows->rules.n++] = *rule;
    sort_rules(allows);
    return allows;
}

bool is_idle(const struct plan *allows, const struct rule *rule)
{
    if (rule->effect != EFFECT_DENY && rule->effect != EFFECT_ANCHOR)
        return false;
    size_t next = first_after(allows, rule->path);
    return !climb(allows, next, rule->path) &&
           (next == allows->rules.n ||
            !folded_within(allows->rules.at[next].path, rule->path, strlen(rule->path)));
}
