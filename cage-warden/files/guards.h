/* The guard of each file call. It finds the place, asks the evaluator and makes the change itself,
 * so that the verdict, the error and the effect come from one look at the file system. */
#pragma once

#include "cage-warden/files/request.h"

/* open.c */
long guard_open(struct call *call, const struct file_request *r);
long guard_openat2(struct call *call, const struct file_request *r);
/* The result of an open whose path is empty, too long or unreadable, and so has that `error`. */
long refuse_text_to_open(struct call *call, long error);

/* entries.c */
long guard_mkdir(struct call *call, const struct file_request *r);
long guard_mknod(struct call *call, const struct file_request *r);
long guard_symlink(struct call *call, const struct file_request *r);
long guard_link(struct call *call, const struct file_request *r);
long guard_unlink(struct call *call, const struct file_request *r);
long remove_name(struct call *call, struct place *place, int flags); /* once that is allowed */

/* rename.c */
long guard_rename(struct call *call, const struct file_request *r);

/* metadata.c */
long guard_truncate(struct call *call, const struct file_request *r);
long guard_chmod(struct call *call, const struct file_request *r);
long guard_chown(struct call *call, const struct file_request *r);
long guard_utimensat(struct call *call, const struct file_request *r);
long guard_utimes(struct call *call, const struct file_request *r);
long guard_utime(struct call *call, const struct file_request *r);
long guard_setxattr(struct call *call, const struct file_request *r);
long guard_setxattrat(struct call *call, const struct file_request *r);
long guard_removexattr(struct call *call, const struct file_request *r);
