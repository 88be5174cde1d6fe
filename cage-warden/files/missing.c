#include "cage-warden/files/missing.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/files/place.h"
#include "cage-warden/files/redirect.h"
#include "cage-warden/inner/runs.h"
#include "plan/way.h"

/* What T1's root holds without a grant. */
static const char *const usual_paths[] = {
    "/dev/fd",      "/dev/stdin", "/dev/stdout", "/dev/stderr",       "/etc/mtab",
    "/proc/mounts", "/proc/net",  "/proc/self",  "/proc/thread-self", "/run"};

static bool is_usual(const struct plan *plan, const char *path)
{
    EACH_OF (usual, usual_paths)
        if (path_within(*usual, path))
            return true;
    if (plan->facts->terminal && path_within(plan->facts->terminal, path))
        return true;
    if (plan->policy->pty && (streq(path, "/dev/ptmx") || path_within(path, "/dev/pts")))
        return true;
    return stand_in_for(plan, path) || stood_in_for(plan, path);
}

bool is_on_way(const struct plan *plan, const char *path)
{
    return leads_to_grant(plan, path) || is_usual(plan, path);
}

bool looks_missing(struct call *call, const char *path)
{
    const struct plan *plan = call->plan;
    if (plan->t1 || !plan->read_traps || !path)
        return false;
    if (rules_may(&call->cx, &plan->rules, MAY_READ, path).allowed)
        return false;
    pid_t process = process_of(path);
    if (process)
        return !is_in_callers_run(call, process);
    EACH (grant, plan->grants)
        if (path_within(path, grant->path))
            return false;
    return !is_on_way(plan, path);
}
