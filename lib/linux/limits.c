#include "linux/linux.h"

#include <bsd/stdlib.h>
#include <sys/resource.h>

static const __rlimit_resource_t resources[LIMITS] = {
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

/* The top bits say that this is a tag, and the rest whose. */
enum { TAG_MARK = 0x7ca, TAG_RANDOM_BITS = 52 };

uint64_t new_tag(void)
{
    uint64_t bits;
    arc4random_buf(&bits, sizeof bits);
    return (uint64_t)TAG_MARK << TAG_RANDOM_BITS | bits >> (64 - TAG_RANDOM_BITS);
}

bool apply_tag(struct ctx *cx, uint64_t tag)
{
    return setrlimit(RLIMIT_LOCKS, &(struct rlimit){tag, tag}) == 0 ||
           fail_errno(cx, "cannot mark the run's processes; `ulimit -Hx` must be unlimited");
}

bool has_tag(pid_t pid, uint64_t tag)
{
    struct rlimit limit;
    return pid > 0 && prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0 && limit.rlim_max == tag;
}

bool inside_a_run(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_LOCKS, &limit) == 0 && limit.rlim_max >> TAG_RANDOM_BITS == TAG_MARK;
}
