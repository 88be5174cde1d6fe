#pragma once

#include "base/ctx.h"

/* Atomic. A file that exists keeps its mode and access list, and if it can its owner and group. */
bool replace_file(struct ctx *cx, const char *path, const char *text);
