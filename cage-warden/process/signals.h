/* Calls that name another process by its number. */
#pragma once

#include "cage-warden/call.h"

/* Whether it is the warden, the proxy or the linker, or a thread or a child of their own. */
bool is_helper(const struct call *call, pid_t pid);

long on_signal(struct call *call);
long on_process_call(struct call *call);
long on_join_group(struct call *call);
