/* Files that are held open from being hashed to being run. */
#pragma once

#include "base/ctx.h"

struct held_file {
    int fd; /* the ctx closes it */
    const char *path, *digest;
    const char *stamp; /* device, inode, size and times, when it was hashed */
    bool recent;       /* it could change again and keep that stamp */
    bool native;       /* a binary, which no interpreter opens by name */
    bool linked;       /* it has other names */
};

/* Opens and hashes a regular file. The digests of large ones are kept beside `store`, if that is
 * not NULL and exists. */
bool file_hold(struct ctx *cx, const char *path, const char *store, struct held_file *file);

/* Whether `fd` is the file that was hashed, unchanged. */
bool file_is_held(struct ctx *cx, const struct held_file *file, int fd);
