/* A folder that holds repositories may move only if each still leads where it did. The search
 * happens only when a folder is moved, and only in that folder. */
#pragma once

#include "cage-warden/files/place.h"

/* Returns 0, -errno or LOOK_AGAIN. */
long prepare_move(struct call *call, const struct place *from, const char *to);
