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

struct rule_range rules_at(const struct plan *plan, const char *path, size_t length)
{
    size_t low = 0, high = plan->rules.n;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (folded_order(plan->rules.at[middle].path, path, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < plan->rules.n && !folded_order(plan->rules.at[high].path, path, length))
        high++;
    return (struct rule_range){plan->rules.at + low, high - low};
}

struct rule_range rules_below(const struct plan *plan, const char *path)
{
    size_t length = strlen(path);
    struct rule_range at = rules_at(plan, path, length), below = {at.at + at.n, 0};
    for (const struct rule *rule = below.at; rule < plan->rules.at + plan->rules.n; rule++) {
        if (length > 1 && (strncasecmp(rule->path, path, length) || rule->path[length] != '/'))
            break;
        below.n++;
    }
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
