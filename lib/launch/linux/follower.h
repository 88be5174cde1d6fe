/* Starts cage-follower for a run on T1, once that has lasted a while. Without it, a run only keeps
 * the files that it had, so no failure here stops a launch. */
#pragma once

#include "plan/plan.h"

#include <sys/types.h>

/* Before the run's namespaces are entered. Returns a child that ends at once, or -1. It must be
 * waited for with __WALL before the command is executed, and `plan` must last until then. */
pid_t follower_start(const struct plan *plan);
