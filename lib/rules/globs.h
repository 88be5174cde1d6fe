/* Splits the patterns of rules, and matches paths against them. */
#pragma once

#include "rules/rules.h"

/* A set, as in "[!a-f_]", holds only set_members; set_length is 0 for any other. */
extern const char set_members[];
size_t set_length(const char *set);

struct glob glob_split(struct ctx *cx, const char *pattern);
bool glob_floats(const struct glob *glob); /* one name, at any depth */

/* A class's place with a "*" in its name also stands for the files that appear later. */
void add_class_patterns(struct ctx *cx, struct rules *rules);

/* How far a path has come in a pattern. All is zero if nothing at or below it can match. */
struct progress {
    const char *ahead; /* the rest of the root, for a path above it */
    uint64_t next;     /* the names of the pattern that the next one may match, or just its end */
    bool named;        /* the path's last name matched one that is not "**" */
};
struct progress glob_progress(const struct glob *glob, const char *path);

/* The rule of a pattern that denies one of `rights` at `path`, or NULL. It allocates nothing. */
const struct rule *glob_over(const struct rules *rules, unsigned rights, const char *path);

/* The rule of a pattern that names `path` as a folder on the way to its matches, or NULL. A "**"
 * names no folder. */
const struct rule *glob_through(const struct rules *rules, const char *path);

/* Whether a path below `folder` could match. It knows nothing of waivers and scratch space. */
bool glob_may_match_below(const struct glob *glob, const char *folder);

/* Whether the pattern counts at `path`. A waiver lifts a class's, and on Linux only one that is
 * written for the run's tmp or shm holds there. */
bool glob_holds_at(const struct rules *rules, const struct glob *glob, const char *path);

/* Whether the patterns say the same of every name below the two folders, so that moving one to the
 * other changes nothing for what it holds. */
bool globs_fare_alike(const struct rules *rules, const char *folder_a, const char *folder_b);
