/* Takes back a git command at its first refusal, and tells its user why. */
#pragma once

#include "cage-warden/call.h"

/* For a call that has just been refused, and holds no lock. It does nothing for other programs, nor
 * for what git copes with by itself. */
void stop_command(struct call *call);

/* Writes the call's denial, and then `sequel`, to the caller's standard error. */
void tell_refusal(struct call *call, const char *sequel);
