/* The run's view of /proc, where no mount gives it one. */
#pragma once

#include "cage-warden/files/place.h"

#define NOT_IN_PROC (LONG_MIN + 3)

/* The result of opening a place that locate has found, or NOT_IN_PROC to open it as any other. */
long open_in_proc(struct call *call, struct place *place, int flags);

bool is_on_procfs(int fd, const struct statx *st);
