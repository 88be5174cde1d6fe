/* cagectl connect: a tunnel through the run's proxy on the standard streams, for ssh's
 * ProxyCommand. */
#pragma once

#include "base/ctx.h"

/* Returns 0 once both directions have ended, 1 if the tunnel was refused or broke, and 2 for a bad
 * host or port. The error is in `cx`. */
int cagectl_connect(struct ctx *cx, const char *host, const char *port);
