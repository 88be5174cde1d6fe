/* What is needed to tell whether one policy allows more than another, paths and hosts aside. */
#pragma once

#include "policy/schema.h"

const char *key_path(struct ctx *cx, const struct key *key); /* "fs.tmp" */

/* Of a flag, a choice or "net": its place among the key's values. */
unsigned key_value(const struct policy *policy, const struct key *key);

/* Whether `key` is one of those three, and allows more in `to` than in `from`. */
bool key_loosens(const struct key *key, const struct policy *from, const struct policy *to);

/* For env.pass and env.drop. `name` may end in a star itself. */
bool names_cover(const strings *patterns, const char *name);

const char *policy_variable(const struct policy *policy, const char *name); /* env.set, or NULL */
uint64_t policy_limit(const struct policy *policy, size_t limit); /* UINT64_MAX for none */
