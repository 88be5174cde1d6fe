/* A hidden or protected file stays so under its other names. */
#pragma once

#include "cage-warden/call.h"

/* For a file that is open as `fd`, which may be O_PATH, and whose `path` has the right. Returns 0,
 * or -EACCES with the denial noted. It makes no system call where no rule can be concerned. */
long check_other_names(struct call *call, int fd, const char *path, enum right right);
