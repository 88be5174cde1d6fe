/* The folders on the way to what a run is granted. */
#pragma once

#include "plan/plan.h"

/* Whether a granted path, the run's first folder or a link that is kept lies at or below `path`. */
bool leads_to_grant(const struct plan *plan, const char *path);
