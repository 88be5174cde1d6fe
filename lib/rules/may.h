/* What the evaluator can tell about grants, beyond the verdicts of rules.h. */
#pragma once

#include "rules/rules.h"

static inline bool is_writable_tree(const struct rule *rule)
{
    return rule->effect == EFFECT_ALLOW && rule->rights & MAY_WRITE && !rule->direct;
}

static inline bool is_own_denial(const struct rule *rule)
{
    return rule->effect == EFFECT_DENY && rule->rights && rule->class == CLASS_NONE &&
           rule->origin.kind != ORIGIN_LAUNCHER;
}

/* The rights that a pattern, or one of the policy's own rules, takes from some path. */
unsigned rights_denied_anywhere(const struct rules *rules);

const struct rule *allow_over(const struct rules *rules, const char *path, enum right right);
const struct rule *writable_tree_over(const struct rules *rules, const char *path); /* not direct */
const struct rule *scratch_at(const struct rules *rules, const char *path);
/* The other spelling that `path` may go by on a file system that folds case, or NULL. */
const char *alias_of(struct ctx *cx, const struct rules *rules, const char *path);
unsigned rights_at(struct ctx *cx, const struct rules *rules, const char *path);

/* In most folders of a writable tree, most names get one verdict: the tree allows every change, and
 * nothing denies reading. That follows from the rules and the text alone, whatever the disk holds.
 * The first function gives the tree for such a folder, or NULL; the second tells such a name. */
const struct rule *ordinary_tree_over(struct ctx *cx, const struct rules *rules,
                                      const char *folder);
bool is_ordinary_name(const struct rules *rules, const char *name);

/* Whether a class denies a socket at the host's path, even if the run has scratch space there. */
bool is_services_name(struct ctx *cx, const struct rules *rules, const char *path);
