/* On T1, a file can be linked into the journal only through the host's mounts. A descriptor for
 * those would lead the warden out of the run's root, so the launcher starts this program a second
 * time, in the host's namespaces, as the linker. Landlock lets that link from the writable trees to
 * the journals, and neither read nor write. */
#pragma once

#include "cage-warden/state.h"
#include "undo/link.h"

/* The warden passes the run on to the linker, before it reads anything from the command. */
bool linker_instruct(struct ctx *cx, const struct run *run);
_Noreturn void become_linker(struct ctx *cx, const struct run *run);

/* One call at a time. If the linker has died, the original is copied instead. */
bool linker_link(const struct link_request *request);
