/* The files as a launcher inside a cage sees them. */
#pragma once

#include "rules/facts.h"

/* The caller's rights at a real path, as the warden tells them. */
unsigned rights_inside(const char *path);

/* The same for each path, in far fewer questions. */
const uint8_t *rights_inside_each(struct ctx *cx, const strings *paths);

/* What the enclosing cage withholds is empty or missing here, and not unread: the launcher outside
 * has followed it, and its rules hold for the inner run too. */
const struct view *inner_view(bool warden_sees_looks);
