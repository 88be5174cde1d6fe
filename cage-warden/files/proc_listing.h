/* What the run lists in place of /proc on T2: a folder in its scratch space, with an empty folder
 * for each of its processes and a link for each other name. The run can change that folder, and
 * misleads only itself by it. */
#pragma once

#include "cage-warden/call.h"

/* Brings the folder up to date and opens it for reading. -1 if the run has no scratch space. */
int open_proc_listing(struct call *call);

bool is_proc_listing(const struct plan *plan, const char *path);
