/* Most paths lie in a few granted trees, such as /usr and the workspace, in which no name is
 * redirected or looks missing. That depends on the plan alone, so it is worked out once. */
#pragma once

#include "cage-warden/call.h"

/* The outermost grant that lets the path be read, or NULL. */
const struct grant *grant_to_read(const struct plan *plan, const char *path);

/* That grant if it is such a tree. The path is absolute, and a ".." in it may lead out of the
 * tree. NULL proves nothing. */
const struct grant *plain_tree_over(const struct call *call, const char *path);
