/* Questions go to the terminal itself: the standard streams may carry data. */
#pragma once

#include "base/ctx.h"

#include <stdio.h>

/* The ctx owns it. The error is "no-terminal". */
FILE *terminal_open(struct ctx *cx);

bool terminal_confirm(FILE *terminal, const char *question);
