#include "cage-warden/files/missing.h"

#include "base/path.h"
#include "cage-warden/files/place.h"
#include "cage-warden/files/redirect.h"
#include "cage-warden/inner/runs.h"
#include "plan/way.h"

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
    return !is_on_way(plan, path) && !stand_in_for(plan, path) && !stood_in_for(plan, path);
}
