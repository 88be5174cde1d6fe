/* On T2, the calls that name a path and change nothing there. Any of them may continue. We step in
 * only for what is redirected, and for what is to look missing. */
#pragma once

#include "cage-warden/call.h"

long on_look(struct call *call); /* also takes execve and execveat */
