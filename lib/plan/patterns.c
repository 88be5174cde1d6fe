/* Rules by pattern. The kernel has none, so the warden enforces them. */
#include "base/path.h"
#include "base/text.h"
#include "plan/lower.h"
#include "plan/table.h"
#include "plan/traps.h"
#include "rules/globs.h"
#include "rules/may.h"

const struct rule *grant_under_pattern(const struct plan *plan, const struct glob *glob,
                                       enum right right, bool only_direct)
{
    EACH (rule, plan->rules.table) {
        if (rule->effect != EFFECT_ALLOW && rule->effect != EFFECT_SCRATCH)
            continue;
        if (rule->type != NODE_FOLDER || !(rule->rights & glob->rule.rights & right))
            continue;
        if (rule->in_home || (only_direct && !rule->direct))
            continue;
        /* What lies in the tmp may be the host's, which the pattern can be meant for. */
        bool in_rule = path_within(glob->root, rule->path);
        if (rule->effect == EFFECT_SCRATCH && (!in_rule || !scratch_at(&plan->rules, glob->root)))
            continue;
        if (glob_may_match_below(glob, rule->path))
            return rule;
    }
    return NULL;
}

/* A link on the way to a grant, such as /bin, need not lie in one. */
static bool hides_link_to_grant(const struct plan *plan, const struct glob *glob)
{
    EACH (link, plan->rules.links)
        if (glob_progress(glob, link->path).next >> glob->names.n)
            return true;
    return false;
}

bool pattern_denies(const struct plan *plan, const struct glob *glob, enum right right)
{
    if (glob->rule.class != CLASS_NONE)
        return false;
    if (glob->rule.rights & right & MAY_READ && hides_link_to_grant(plan, glob))
        return true;
    return grant_under_pattern(plan, glob, right, false);
}

bool patterns_deny(const struct plan *plan, enum right right)
{
    EACH (glob, plan->rules.globs)
        if (pattern_denies(plan, glob, right))
            return true;
    return false;
}

/* On T2 the run's own places lie elsewhere than it names them. */
static void repeat_in_stand_in(struct ctx *cx, struct plan *plan, struct glob glob,
                               const char *named, const char *actual)
{
    if (plan->t1 || !actual || !path_within(glob.root, named))
        return;
    const struct rule *hosts = allow_over(&plan->rules, glob.root, MAY_READ);
    if (hosts && path_within(hosts->path, named))
        return;
    glob.root = concatenated(cx, actual, glob.root + strlen(named));
    PUSH(cx, plan->rules.globs, glob);
}

/* A pattern that is not enforced stays out of the plan's rules. */
static void lower_pattern(struct ctx *cx, struct plan *plan, const struct glob *glob)
{
    const char *written = glob->rule.path;
    bool hides = glob->rule.rights & MAY_READ;
    if (!glob->sound) {
        need(cx, plan, &on_linux[NEED_GLOB_SYNTAX], written);
        return;
    }
    if (need(cx, plan, &on_linux[hides ? NEED_HIDE_GLOB : NEED_PROTECT_GLOB], written) !=
        SUPPORT_EXACT)
        return;
    if (grant_under_pattern(plan, glob, MAY_WRITE, true))
        need(cx, plan, &on_linux[NEED_GLOB_DEVICE], written);
    PUSH(cx, plan->rules.globs, *glob);
    repeat_in_stand_in(cx, plan, *glob, "/tmp", plan->tmp);
    repeat_in_stand_in(cx, plan, *glob, "/dev/shm", plan->shm);
}

void lower_patterns(struct ctx *cx, struct plan *plan)
{
    const struct rules written = plan->rules;
    plan->rules.globs.n = plan->rules.globs.room = 0;
    EACH (glob, written.globs)
        lower_pattern(cx, plan, glob);
    if (plan->facts->features & HAS_LISTENER)
        add_class_patterns(cx, &plan->rules);
}
