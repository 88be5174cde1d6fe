/* A program that opens a judged file for writing gets a draft: a file in memory, which has no name.
 * Its descriptor has one of a few numbers for which the filter traps close. The draft is judged
 * then, so it has its name, or the program its error, before close returns. */
#pragma once

#include "cage-warden/files/place.h"

/* Others than git get one only for a config that is new or that the run has made, and EACCES at
 * once for the rest. */
bool takes_draft(struct call *call, const struct place *place);
long open_draft(struct call *call, const struct place *place, int flags, mode_t mode);

long on_draft_call(struct call *call);
