/* Finds and executes the helpers. They lie in ../libexec/cage-exec from the program's own file,
 * never in PATH. Errors are "system". */
#pragma once

#include "plan/host.h"

enum helper { HELPER_WARDEN, HELPER_PROXY, HELPER_PERMIT, HELPER_FOLLOWER, HELPER_LAUNCH, HELPERS };

/* Where a helper belongs, whether or not it is there. NULL if our own file is unknown. */
const char *helper_path(struct ctx *cx, enum helper helper);

/* Maps the file of base/data.h, unless that is done. */
bool load_data(struct ctx *cx);

/* After load_data: makes all that is in the helpers' folder the launcher's own files. */
void protect_helpers(struct ctx *cx, struct facts *facts);

/* A helper gets an empty environment, its channel, and the descriptors of `keep`, where -1 stands
 * for none. The channel is a stream socket, whose number is its one argument. */
struct helper_launch {
    const char *path;
    descriptors keep;
    int channel[2]; /* our end, and the helper's */
    char argument[sizeof "2147483647"];
    bool follows_namespaces; /* on Linux: it starts once the run's are made */
};
bool helper_prepare(struct ctx *cx, enum helper helper, const descriptors *keep,
                    struct helper_launch *launch);

/* In the new process. On Linux it may follow vfork. If it fails, it exits. */
_Noreturn void helper_exec(const struct helper_launch *launch);

/* In the old one: closes the helper's end of the channel, and returns ours. */
int helper_channel(struct helper_launch *launch);

/* The error for a helper whose answer did not come or was broken. Returns false. */
bool helper_failed(struct ctx *cx, enum helper helper);
