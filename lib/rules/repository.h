#pragma once

#include "rules/rules.h"

/* The top of the git repository around `folder`, a path without links. It is `folder` itself if
 * there is none, or if that top is a home or above one. Only a ".git" that the user owns counts,
 * and no link. `facts` needs only what probe_user finds. */
const char *repository_of(struct ctx *cx, const struct facts *facts, const char *folder);
