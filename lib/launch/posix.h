/* The steps of a launch that are the same on every system. */
#pragma once

#include "plan/plan.h"

/* files.c: the parts of host_view. */
enum node_type node_type_of(unsigned mode);
struct node look_as(unsigned uid, const char *path);
const char *host_read_link(struct ctx *cx, const char *path);
const char *host_read_file(struct ctx *cx, const char *path);
const char *script_interpreter(struct ctx *cx, const char *path); /* NULL unless it is a script */
bool reserve_standard_streams(struct ctx *cx);

/* limits.c */
bool apply_limits(struct ctx *cx, const struct policy *policy);

/* session.c */
bool may_lead_session(struct ctx *cx);
bool lead_session(struct ctx *cx);
