/* What a new name needs beside the evaluator's consent. It must not be pinned. And if it makes its
 * folder a repository's top or a git folder, all that this protects is judged first, and is
 * replaced by copies that the run has never had open. */
#pragma once

#include "cage-warden/files/place.h"

/* Returns 0, -errno or LOOK_AGAIN. The call holds no folder's lock. */
long admit_name(struct call *call, const struct place *place, enum change change);
