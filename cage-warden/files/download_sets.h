/* Two overlays must not write to one upper layer. So a private home has numbered sets of layers,
 * each a folder that its writer locks. A set with a higher number lies on top.
 *
 * A run writes to the top set, or to a new one if that is taken, and reads the others. So it sees
 * what the runs before it wrote last. A run that has the home to itself first merges all sets. */
#pragma once

#include "base/ctx.h"

enum { READ_SETS = 48 }; /* the list of lower layers may have 255 bytes */

#define SET_PREFIX ".downloads-"

struct download_sets {
    const char *own;
    int lock;       /* its folder */
    strings others; /* at most READ_SETS, from the top down */
};

/* `files` is the home, and `home_lock` the run's. The caller is as for merge_layers. */
bool take_download_set(struct ctx *cx, int files, int home_lock, struct download_sets *sets);
