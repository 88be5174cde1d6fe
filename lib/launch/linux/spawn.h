/* Starting the helpers that outlive the launcher: the warden and the proxy. */
#pragma once

#include "launch/helper.h"

#include <sys/types.h>

/* Executes the helper in this process. It keeps the capabilities in the mask `keep`. */
_Noreturn void become_helper(const struct helper_launch *launch, uint64_t keep);

/* The same in a grandchild, so that the command has no child that it did not start. It returns at
 * once. spawn_finish must follow before `cx` is freed or the command executed; it gives the
 * helper's pid, or -1. */
struct spawn *spawn_orphan(struct ctx *cx, const struct helper_launch *launch, uint64_t keep);
pid_t spawn_finish(struct spawn *spawn);

/* See share_processors. spawn_finish does this too, but under the command's filter it could not. */
void spawn_share_processors(struct spawn *spawn);

/* Waits until the helper says that it is confined and serving. */
bool await_helper(struct ctx *cx, enum helper helper, int channel);
