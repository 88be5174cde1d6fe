/* What is known of protected paths from one run to the next: for each list and path, a set of
 * texts. Safe for threads, and for many processes at once. Paths are absolute and free of links. */
#pragma once

#include "base/ctx.h"

#include <sys/types.h>

enum trust_list {
    TRUSTED_VERSIONS, /* what the path has held, or the user has vouched for: see version_of */
    PINNED_PATHS,     /* the files of git's that lead to or through the path */
    FORMER_TOPS,      /* the path was a repository's top; the text means nothing */
    TRUST_LISTS
};

/* `folder` is "trust" in the state folder. With -1, or where it cannot be written, what is added
 * lasts as long as the process. `cx` and `folder` must last as long as the store. NULL if the
 * folder has a later format. */
struct trust_store *trust_store_open(struct ctx *cx, int folder);

/* A miss in PINNED_PATHS or FORMER_TOPS seldom makes a system call, and can be a second out of date
 * for what another process adds. In those two, a record that cannot be read gives an empty text. */
strings trust_read(struct ctx *cx, struct trust_store *store, enum trust_list list,
                   const char *path);

/* Returns whether the text is now on disk. */
bool trust_add(struct trust_store *store, enum trust_list list, const char *path, const char *text);

void trust_forget(struct trust_store *store, enum trust_list list, const char *path);

/* The paths of a list that are at or below `tree`. */
strings trust_paths(struct ctx *cx, struct trust_store *store, enum trust_list list,
                    const char *tree);

enum { VERSION_MAX_BYTES = 16 << 20 };

/* Names a file's type, its owner's right to execute, and its bytes or a link's target. A mode of 0
 * is the absence of a file. */
const char *version_of(struct ctx *cx, mode_t mode, const char *bytes, size_t size);
