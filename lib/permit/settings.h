/* The part of a policy that is approved whole or not at all: all but its capabilities. */
#pragma once

#include "plan/plan.h"

/* One line for each setting, as "KEY: VALUE". A variable's value is given only as a digest. */
strings settings_of(struct ctx *cx, const struct policy *bound, const struct view *view);

/* beyond.c: the keys in which `bound` is looser than `ceiling`. */
strings settings_beyond(struct ctx *cx, const struct policy *bound, const struct policy *ceiling,
                        const struct view *view);

/* By the rule that env.inherit follows. */
bool variable_is_secret(struct ctx *cx, struct variable variable);
