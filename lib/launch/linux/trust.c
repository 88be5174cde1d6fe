#include "launch/linux/trust.h"

#include "base/fd.h"
#include "launch/state_folder.h"
#include "policy/compare.h"
#include "rules/unread.h"

#include <errno.h>
#include <fcntl.h>

/* A link could lead to where a run can write. */
static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int trust_folder_open(struct ctx *cx, const struct policy *policy, const char *home)
{
    const struct waiver whole = {.class = CLASS_TRUST_HANDOFF};
    const char *path = trust_folder(cx, home);
    if (!path || !policy_writes(policy) || policy_waives(policy, &whole))
        return -1;
    OWNED int folder = open_folder(path);
    if (folder < 0 && errno == ENOENT && make_private_folder(cx, path))
        folder = open_folder(path);
    return is_ours_alone(folder) ? fd_take(&folder) : -1;
}
