/* What the trust-handoff class says of a path, from its names alone. */
#pragma once

#include "rules/rules.h"

/* How a new file is called until it takes a protected file's place. No run may touch it. */
#define UNPLACED_PREFIX ".cage-exec-new"

enum handoff handoff_at(struct ctx *cx, const struct rules *rules, const char *path);

/* Of the name at `at`, which ends at a slash. A path in which no name may is HANDOFF_NONE whatever
 * the disk holds, unless a rule marks it as a git folder. */
bool may_start_handoff(const struct rules *rules, const char *at);

/* handoff_at, by its two causes. A length is that of the path of the outermost such folder. */
struct handoff_cause {
    enum handoff handoff;
    size_t length;
};
struct handoff_causes {
    struct handoff_cause git_folder, top;
};
struct handoff_causes handoff_causes(struct ctx *cx, const struct rules *rules, const char *path);

/* By what it holds, whatever its name. */
bool is_git_folder(struct ctx *cx, const struct rules *rules, const char *folder);

bool lies_below_git_folder(struct ctx *cx, const struct rules *rules, const char *path);

/* Whether a new repository's "hooks" may hold the name, which git never runs. */
bool is_sample_hook(const char *name);

/* Whether the last two names are those of a file that can run nothing. */
bool is_inert(const struct rules *rules, const char *path);
/* The name of such a file in a folder that is called `name`, or NULL. */
const char *inert_file_in(const char *name);

/* The same if every folder in a writable tree is taken for the top of a repository. */
enum handoff handoff_at_any_depth(struct ctx *cx, const struct rules *rules, const char *path);
/* Whether the path ends in the first part of a name such as ".github/hooks", outside git's folders.
 */
bool starts_handoff_name(struct ctx *cx, const struct rules *rules, const char *path);
/* Whether a tree here would leave open what a tree higher up guards: its top is always writable. */
bool passes_handoff_name(const char *rest);
