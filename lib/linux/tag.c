#include "linux/tag.h"

#include "base/fd.h"
#include "linux/kernel.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>

/* The top bits say that this is a tag, and the rest whose. */
enum { TAG_MARK = 0x7ca, TAG_RANDOM_BITS = 52 };

uint64_t new_tag(void)
{
    uint64_t bits;
    fill_randomly(&bits, sizeof bits);
    return (uint64_t)TAG_MARK << TAG_RANDOM_BITS | bits >> (64 - TAG_RANDOM_BITS);
}

bool apply_tag(struct ctx *cx, uint64_t tag)
{
    return setrlimit(RLIMIT_LOCKS, &(struct rlimit){tag, tag}) == 0 ||
           fail_errno(cx, "cannot mark the run's processes; `ulimit -Hx` must be unlimited");
}

bool has_tag(pid_t pid, uint64_t tag)
{
    return has_mark(pid, tag, 0);
}

bool is_living_member(pid_t pid, uint64_t tag)
{
    OWNED int process = has_tag(pid, tag) ? open_pidfd(pid) : -1;
    return process >= 0 && poll(&(struct pollfd){process, POLLIN, 0}, 1, 0) == 0;
}

bool inside_a_run(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_LOCKS, &limit) == 0 && limit.rlim_max >> TAG_RANDOM_BITS == TAG_MARK;
}

uint64_t mark_inside(uint64_t outer, unsigned depth, unsigned serial)
{
    return outer | (uint64_t)serial << (depth - 1) * SERIAL_BITS;
}

bool mark_is_within(uint64_t mark, uint64_t outer)
{
    for (; outer; outer >>= SERIAL_BITS, mark >>= SERIAL_BITS)
        if ((mark & MOST_SERIALS) != (outer & MOST_SERIALS))
            return false;
    return true;
}

bool apply_mark(pid_t pid, uint64_t tag, uint64_t mark)
{
    return prlimit(pid, RLIMIT_LOCKS, &(struct rlimit){mark, tag}, NULL) == 0;
}

bool read_mark(pid_t pid, uint64_t tag, uint64_t *mark)
{
    struct rlimit limit;
    if (pid <= 0 || prlimit(pid, RLIMIT_LOCKS, NULL, &limit) < 0 || limit.rlim_max != tag)
        return false;
    *mark = limit.rlim_cur == tag ? 0 : limit.rlim_cur;
    return true;
}

bool has_mark(pid_t pid, uint64_t tag, uint64_t mark)
{
    uint64_t found;
    return read_mark(pid, tag, &found) && mark_is_within(found, mark);
}
