/* What a name stands for, as a copy that the run cannot change; and putting that under a name. */
#pragma once

#include "cage-warden/files/place.h"

struct content {
    mode_t mode;       /* with the type; 0 if there is no file */
    const char *bytes; /* of a file or of a link's target, with a NUL after them */
    size_t size;
    int fd;                          /* if `bytes` is NULL: a file to copy */
    const struct timespec *modified; /* NULL for now */
};

/* Of anything else than a file or a link, only the mode is read. `fd` may be O_PATH. */
long content_of(struct ctx *cx, int fd, struct content *content);
long content_at(struct ctx *cx, int dir, const char *path, struct content *content);

/* Puts a new file or link in the place of whatever has the name, in one step. The run has never had
 * that file open. The call must be alone. */
long put_content(struct call *call, struct place *place, struct content content);
