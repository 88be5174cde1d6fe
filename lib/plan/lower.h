/* The steps of plan_lower. Each writes only to the plan, which has its own copy of the rules. */
#pragma once

#include "plan/plan.h"

struct plan plan_begin(struct ctx *cx, const struct rules *gathered);
void add_scratch(struct ctx *cx, struct plan *plan, const char *path, unsigned rights,
                 const char *key);

bool lower_grants(struct ctx *cx, struct plan *plan);
void lower_mounts(struct ctx *cx, struct plan *plan);
void lower_calls(struct plan *plan);
