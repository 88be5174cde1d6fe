#pragma once

#include "base/ctx.h"

/* Atomic. A file that exists keeps its mode, owner and access list. */
bool replace_file(struct ctx *cx, const char *path, const char *text);
