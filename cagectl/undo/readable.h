/* Hostile bytes as text that is safe on a terminal. Unlike printable(), these keep UTF-8 readable.
 * Invalid bytes, control characters and those that reorder or hide text become \ooo. */
#pragma once

#include "base/ctx.h"

#include <stdio.h>

/* Prints lines, with their tabs. Returns whether all was printed as it is. */
bool print_readable(FILE *out, const char *bytes, size_t size, bool keeps_crlf);

/* One word: in double quotes, as git and patch(1) read them, if it has a space or an escape. */
const char *quoted_name(struct ctx *cx, const char *name);
