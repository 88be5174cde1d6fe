/* What the run lists on T2 in place of a folder that only leads to its grants, such as "/" or
 * "/home". The listing is a folder with a placeholder for each name on such a way. A walk that
 * starts there starts in the host's folder.
 *
 * So a program that empties /dev/shm must never come to a listing, or it would go on into the
 * workspace. The listings lie in a closed folder there, which looks missing. A run that opens it up
 * by a race misleads only itself. */
#pragma once

#include "cage-warden/files/place.h"

#define WAY_LISTINGS ".cage-listings" /* the closed folder */

bool lies_among_listings(const struct plan *plan, const char *path);

/* The host's folder whose listing is at `path`, or NULL. The result may point into `path`. */
const char *listed_way(const struct plan *plan, const char *path);

/* Adds what the listing lacks, and opens it for reading. -1 if the place has none. */
int open_way_listing(struct call *call, const struct place *place);
