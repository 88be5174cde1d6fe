/* Spreads a launcher's lookups over the processors. */
#pragma once

#include "base/tasks.h"

/* Its threads are gone when it returns, as they must be before we enter a user namespace. If none
 * can be started, the caller does all the work. */
task_runner run_in_parallel;
