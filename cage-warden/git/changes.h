/* The changes to protected names that are let through. There is one way to replace a protected
 * file: a judge reads our own copy of the new bytes, and we put a new file with those bytes under
 * the name. Whether the caller is git decides only what is tried, never what is accepted. */
#pragma once

#include "cage-warden/git/content.h"
#include "cage-warden/git/protected.h"

bool is_judged(struct call *call, const char *path);

/* NULL, or why `new` may not take the place of `old`. The call must be alone. */
const char *judge_content(struct call *call, const char *path, struct protection protection,
                          struct content old, struct content new);

/* These return 0, -errno or LOOK_AGAIN, as a guard does. */
long replace_judged(struct call *call, struct place *place, struct content new);
long move_onto_protected(struct call *call, struct place *from, struct place *to);
long place_protected_link(struct call *call, struct place *place, const char *target);
long remove_protected(struct call *call, struct place *place, int flags, struct verdict denial);

/* What is harmless whatever follows, though the evaluator denies it. */
bool may_make_folder(struct call *call, const struct place *place);
bool may_make_sample(struct call *call, const struct place *place);
bool may_change_metadata(struct call *call, const struct place *place);
bool probes_links(struct call *call, const struct place *place, const char *target);
bool probes_file_modes(struct call *call, const struct place *place, mode_t mode);
