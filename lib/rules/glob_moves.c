/* What moving a folder means for patterns. Only the warden asks. */
#include "rules/globs.h"
#include "rules/may.h"
#include "rules/table.h"

static struct progress progress_in(const struct rules *rules, const struct glob *glob,
                                   const char *folder)
{
    if (!glob_holds_at(rules, glob, folder))
        return (struct progress){0};
    return glob_progress(glob, folder);
}

static bool has_waiver_below(const struct rules *rules, enum deny_class class, const char *folder)
{
    struct rule_range below = rules_below(rules, folder);
    EACH (rule, below)
        if (rule->effect == EFFECT_WAIVE && rule->class == class)
            return true;
    return false;
}

static bool spelled_alike(const struct rules *rules, const char *a, const char *b)
{
    EACH (glob, rules->globs) {
        struct progress in_a = progress_in(rules, glob, a), in_b = progress_in(rules, glob, b);
        if (in_a.ahead != in_b.ahead || in_a.next != in_b.next)
            return false;
        if (in_a.next && (has_waiver_below(rules, glob->rule.class, a) ||
                          has_waiver_below(rules, glob->rule.class, b)))
            return false;
    }
    return true;
}

bool globs_fare_alike(const struct rules *rules, const char *folder_a, const char *folder_b)
{
    CTX(cx);
    const char *alias_a = alias_of(&cx, rules, folder_a), *alias_b = alias_of(&cx, rules, folder_b);
    return spelled_alike(rules, folder_a, folder_b) &&
           spelled_alike(rules, alias_a ? alias_a : folder_a, alias_b ? alias_b : folder_b);
}
