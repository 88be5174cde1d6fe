/* Reads the syntax of git-config(1), for the few keys that name files. */
#pragma once

#include "policy/policy.h"

/* Each name is "section.key" in lower case, without the subsection. */
variables gitconfig_parse(struct ctx *cx, const char *text);
