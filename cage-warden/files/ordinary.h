/* A program changes many files in one folder, and most of them need no verdict of their own: see
 * ordinary_tree_over in rules/may.h. */
#pragma once

#include "cage-warden/call.h"

/* The tree that allows every change at a path, by the outermost run's rules. NULL proves nothing.
 */
const struct rule *ordinary_tree_at(const struct call *call, const char *path);
