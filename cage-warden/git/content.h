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

/* By a path, or by a name in a folder. A hidden file gives -EACCES. */
long content_at(struct call *call, const char *path, struct content *content);
long content_in(struct call *call, const struct place *place, struct content *content);

bool is_hidden_file(struct call *call, int fd, const char *path); /* by any of its names */

/* Puts a new file or link in the place of whatever has the name, in one step. The run has never had
 * that file open. The call must be alone. */
long put_content(struct call *call, struct place *place, struct content content);
