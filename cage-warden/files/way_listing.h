/* What the run lists on T2 in place of a folder that only leads to its grants, such as "/" or
 * "/home". The listing is a folder in the run's scratch space, with an empty file or folder for
 * each name on such a way. A walk that starts there starts in the host's folder. The
 * run can change a listing, and misleads only itself by it. */
#pragma once

#include "cage-warden/files/place.h"

/* The folder in the scratch space that holds the listings, each at its host folder's path. */
#define WAY_LISTINGS ".root"

bool is_top_of_listings(const struct plan *plan, const char *path);

/* The host's folder whose listing is at `path`, or NULL. The result may point into `path`. */
const char *listed_way(const struct plan *plan, const char *path);

/* Brings the listing up to date and opens it for reading. -1 if the place has none. */
int open_way_listing(struct call *call, const struct place *place);
