/* Landlock would let the run execute a hidden file. Only the caller can make that call, so we check
 * what it names beforehand, and what it has become afterwards. */
#pragma once

#include "cage-warden/call.h"

/* For execve and execveat. Returns 0 if the call may continue, or -errno. */
long check_exec(struct call *call);

/* For every call. True if the caller has been killed, because it runs a hidden program. */
bool ends_hidden_program(struct call *call);
