#include "launch/posix.h"

#include <sys/resource.h>

static const unsigned char resources[LIMITS] = {
    [LIMIT_CPU] = RLIMIT_CPU,       [LIMIT_MEMORY] = RLIMIT_AS,   [LIMIT_FSIZE] = RLIMIT_FSIZE,
    [LIMIT_NOFILE] = RLIMIT_NOFILE, [LIMIT_NPROC] = RLIMIT_NPROC, [LIMIT_CORE] = RLIMIT_CORE,
};

bool apply_limits(struct ctx *cx, const struct policy *policy)
{
    for (int i = 0; i < LIMITS; i++) {
        struct rlimit limit;
        if (!policy->limits[i].set && i != LIMIT_CORE)
            continue;
        if (getrlimit(resources[i], &limit) < 0)
            return fail_errno(cx, "cannot read the limit %s", limit_names[i]);
        if (policy->limits[i].value < limit.rlim_max)
            limit.rlim_max = policy->limits[i].value;
        limit.rlim_cur = limit.rlim_max;
        if (setrlimit(resources[i], &limit) < 0)
            return fail_errno(cx, "cannot set limits.%s", limit_names[i]);
    }
    return true;
}
