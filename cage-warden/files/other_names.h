/* A hidden or protected file stays so under its other names. The launcher lists some such files.
 * The rest are found by a search, which waits until a file with several names is used. */
#pragma once

#include "cage-warden/files/place.h"

/* For a file that is open as `fd`, which may be O_PATH, and whose `path` has the right. Returns 0,
 * or -EACCES with the denial noted. It makes no system call where no rule can be concerned. */
long check_other_names(struct call *call, int fd, const char *path, enum right right);

/* The same, without noting a denial. */
bool other_names_allow(struct call *call, int fd, const char *path, enum right right);

/* If this is false, check_other_names would let the file be read. */
bool may_have_other_names(const struct statx *st);

bool guards_other_names(const struct call *call); /* whether any rule can be concerned */

/* Before the run removes or replaces a name, which was looked at under its folder's lock. Returns
 * 0, or -EACCES with the denial noted. */
long before_unlinking(struct call *call, const struct place *place);

/* For a name that the run moves, or adds. These only save searches. */
void before_renaming(struct call *call, const struct place *place);
void after_linking(struct call *call, const struct place *place);
