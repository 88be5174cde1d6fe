/* The folders on the way to what a run is granted. */
#pragma once

#include "plan/plan.h"

/* Whether a granted path, the run's first folder or a link that is kept lies at or below `path`. */
bool leads_to_grant(const struct plan *plan, const char *path);

/* Whether T1's root would hold the path even without a grant over it. */
bool is_on_way(const struct plan *plan, const char *path);

/* The same, unless the path is hidden with all that is granted in it. */
bool is_listed_on_way(const struct plan *plan, const char *path);

/* Whether the warden makes listings of such folders, in the run's /dev/shm. An inner run's plan has
 * the outermost rules, which would show it too much. */
bool lists_ways(const struct plan *plan);

/* Whether it makes one for the folder. In a granted tree, what is denied stays so. */
bool has_way_listing(const struct plan *plan, const char *folder);
