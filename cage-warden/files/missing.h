/* On T2 with reads trapped, what T1's root would lack looks missing. That is for the sake of
 * programs which take EACCES for a fault. It keeps no name secret. */
#pragma once

#include "cage-warden/call.h"

/* `path` is a place's, and may be NULL. Notes no denial. */
bool looks_missing(struct call *call, const char *path);
