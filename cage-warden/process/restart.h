/* Some calls only the caller can make, such as chdir and execve. To redirect one, we trace the
 * thread for the length of that call, and have it make the call again with another path. Nothing
 * rests on this: the kernel judges the new call as it does any other. */
#pragma once

#include "base/text.h"
#include "cage-warden/call.h"

struct new_arguments {
    int position; /* of the path: 0 or 1 */
    const char *path;
    strings words; /* for execve: if there are any, they take the place of argv[0] */
};

/* Returns ANSWERED_LATER or -errno: EPERM if the thread cannot be traced, as under a debugger. */
long restart_call(struct call *call, struct new_arguments arguments);

/* For the call that restart_call asked for, CONTINUE or -errno, and its arguments then hold the new
 * path. For any other, 0. */
long answer_if_restarted(struct call *call);

/* A wait for any child would take the stops of a traced thread, so it goes between these two.
 * Unless `waits`, the first fails while a thread is traced, and SIGCHLD comes when that is over. */
bool exclude_tracing(bool waits);
void allow_tracing(void);
