/* Paths as text: nothing here looks at a file system. From path_parent on, the arguments are
 * absolute and clean. */
#pragma once

#include "base/ctx.h"

/* Without doubled slashes, "." names or a final slash. ".." stays: links give it its meaning. */
char *path_clean(struct ctx *cx, const char *path);

/* `path` if it is absolute, else `path` seen from `dir`. */
char *path_join(struct ctx *cx, const char *dir, const char *path);

/* Whether `path` is "~" or starts with "~/"; and `path` with `home`, if there is one, for that. */
bool path_at_home(const char *path);
const char *path_expand(struct ctx *cx, const char *home, const char *path);

char *path_parent(struct ctx *cx, const char *path); /* of "/": "/" */
const char *path_name(const char *path);             /* of "/": "" */

/* Whether `path` is `tree` or lies in it; path_below leaves out `tree` itself. */
bool path_within(const char *path, const char *tree);
bool path_below(const char *path, const char *tree);

static inline bool paths_overlap(const char *a, const char *b)
{
    return path_within(a, b) || path_within(b, a);
}

/* The order in which a tree's contents follow it directly. */
int path_order(const char *a, const char *b);

/* The descriptor that a path such as /dev/stderr or /dev/fd/3 stands for, or -1. */
int path_descriptor(const char *path);
