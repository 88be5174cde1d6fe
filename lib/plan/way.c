#include "plan/way.h"

#include "base/path.h"
#include "base/text.h"
#include "rules/may.h"
#include "rules/table.h"

static bool has_grant_within(struct rule_range rules, const char *path)
{
    EACH (rule, rules) {
        bool grants = rule->effect == EFFECT_ALLOW || rule->effect == EFFECT_SCRATCH;
        if (grants && path_within(rule->path, path))
            return true;
    }
    return false;
}

bool leads_to_grant(const struct plan *plan, const char *path)
{
    if (path_within(plan->facts->cwd, path))
        return true;
    if (plan->home.path && path_within(plan->home.path, path))
        return true;
    if (has_grant_within(rules_at(&plan->rules, path), path) ||
        has_grant_within(rules_below(&plan->rules, path), path))
        return true;
    EACH (link, plan->rules.links)
        if (path_within(link->path, path))
            return true;
    return false;
}

/* What T1's root holds without a grant. */
static const char *const usual_paths[] = {
    "/dev/fd",      "/dev/stdin", "/dev/stdout", "/dev/stderr",       "/etc/mtab",
    "/proc/mounts", "/proc/net",  "/proc/self",  "/proc/thread-self", "/run"};

bool is_on_way(const struct plan *plan, const char *path)
{
    EACH_OF (usual, usual_paths)
        if (path_within(*usual, path))
            return true;
    if (plan->facts->terminal && path_within(plan->facts->terminal, path))
        return true;
    if (plan->policy->pty && (streq(path, "/dev/ptmx") || path_within(path, "/dev/pts")))
        return true;
    return leads_to_grant(plan, path);
}

static bool has_open_grant_within(struct ctx *cx, const struct plan *plan, const char *path)
{
    EACH (grant, plan->grants)
        if (path_within(grant->path, path) && rights_at(cx, &plan->rules, grant->path))
            return true;
    return false;
}

bool is_listed_on_way(const struct plan *plan, const char *path)
{
    if (!is_on_way(plan, path))
        return false;
    CTX(cx);
    struct verdict verdict = rules_may(&cx, &plan->rules, MAY_READ, path);
    bool is_hidden = !verdict.allowed && verdict.rule;
    return !is_hidden || path_within(plan->facts->cwd, path) ||
           has_open_grant_within(&cx, plan, path);
}

bool lists_ways(const struct plan *plan)
{
    return !plan->t1 && !plan->is_inner && plan->read_traps && plan->shm;
}

bool has_way_listing(const struct plan *plan, const char *folder)
{
    if (!lists_ways(plan) || streq(folder, "/dev/pts")) /* which holds the host's terminals too */
        return false;
    return !allow_over(&plan->rules, folder, MAY_READ) && is_listed_on_way(plan, folder);
}
