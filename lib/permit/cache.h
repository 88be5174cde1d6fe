/* What earlier launches have worked out, in a file beside the store that is as private and as well
 * protected as the store. It only saves time, so no fault of its own stops a launch. */
#pragma once

#include "base/ctx.h"

/* The value that was last put for `key`, or NULL. A key is one word, and a value one line. */
const char *cache_get(struct ctx *cx, const char *store, const char *key);
void cache_put(const char *store, const char *key, const char *value);
