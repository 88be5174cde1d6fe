/* A path that one of git's files leads to must keep its meaning, or that file could be turned to
 * any repository on the host. So the folders on its way are pinned for as long as the file leads
 * there: such a name can be made by mkdir and by nothing else. */
#pragma once

#include "cage-warden/call.h"

#define CANNOT_PIN "the state folder cannot record where it leads"

/* Where `text` leads from the folder `start`, with each path on the way added to `way`. NULL if it
 * meets a file, or a link that the run could change. */
const char *follow_pointer(struct call *call, const char *start, const char *text, strings *way);

/* For as long as `file` names `text`, or exists if that is "". The call must be alone. False if
 * there is a store, and it cannot keep that for later runs. */
bool pin_paths(struct call *call, const strings *way, const char *file, const char *text);

/* The names at the top stay protected once its ".git" is gone. */
bool pin_top(struct call *call, const char *top);

/* The same, unless the run has made that ".git". */
bool pin_former_top(struct call *call, const char *top);

/* The files for which `path` is pinned now. An empty one stands for a record that is unreadable. */
strings pinning_files(struct call *call, const char *path);
