#include "linux/kernel.h"
#include "linux/linux.h"

#include <stdlib.h>

bool pass_only(struct ctx *cx, const descriptors *inherited)
{
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return fail_errno(cx, "cannot close the descriptors that are not kept");
    EACH (fd, *inherited)
        if (*fd > STDERR_FILENO && fcntl(*fd, F_SETFD, 0) < 0)
            return fail_errno(cx, "cannot keep descriptor %d", *fd);
    return true;
}

static int number_order(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

bool close_all_but(struct ctx *cx, descriptors keep)
{
    unsigned next = 0;
    if (keep.n)
        qsort(keep.at, keep.n, sizeof *keep.at, number_order);
    EACH (fd, keep) {
        if (*fd > (int)next && close_range(next, (unsigned)*fd - 1, 0) < 0)
            return fail_errno(cx, "cannot close descriptors");
        next = *fd < 0 ? next : (unsigned)*fd + 1;
    }
    return (close_range(next, ~0U, 0) == 0 || fail_errno(cx, "cannot close descriptors")) &&
           reserve_standard_streams(cx);
}
