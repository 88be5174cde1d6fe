/* How a call's denial reaches the record. A handler notes it where it decides; each of these
 * functions returns the call's error. A call has at most one denial: the first. */
#pragma once

#include "cage-warden/call.h"

long deny(struct call *call, int error, enum op op, const char *target, const char *rule);
long deny_path(struct call *call, enum right right, const char *path, struct verdict verdict);
long deny_entry(struct call *call, const char *path, struct verdict verdict);
long deny_content(struct call *call, const char *path, const char *reason); /* by a judge */
long deny_call(struct call *call, enum call_group group); /* by the plan's rule for `group` */

void forget_denial(struct call *call); /* for a call that is let through after all */

/* Once a call has failed or been left to the kernel: records what was noted. A path that was
 * missing counts as a denial if only the cage lacks it. */
void record_call(struct call *call);
