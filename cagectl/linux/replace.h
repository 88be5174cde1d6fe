#pragma once

#include "base/ctx.h"

/* Atomic. A file that exists keeps its mode, access list, owner and group, as far as the user may
 * set them. Where its group changes, its mode is narrowed. */
bool replace_file(struct ctx *cx, const char *path, const char *text);
