/* Calls that name another process by its number. */
#pragma once

#include "cage-warden/call.h"

/* Whether it is the warden or the proxy, or a thread or a child that one of them has for itself. */
bool is_helper(const struct call *call, pid_t pid);

long on_signal(struct call *call);
long on_process_call(struct call *call);
long on_join_group(struct call *call);
