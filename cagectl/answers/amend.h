/* Small changes to a policy, and the search for the narrowest ones that allow something. */
#pragma once

#include "cagectl/answers/explain.h"

enum amendment_kind {
    AMEND_READ = RULE_READ,
    AMEND_WRITE = RULE_WRITE,
    AMEND_EXEC = RULE_EXEC,
    AMEND_SOCKET = RULE_SOCKET,
    AMEND_HOST,
    AMEND_HOST_PORT,
    AMEND_TMP,
    AMEND_SHM,
    AMEND_PTY,
    AMEND_SYSV,
    AMEND_FORK,
    AMEND_TTY,
    AMEND_EXEC_MODE,
    AMEND_WAIVER,
    AMEND_ACCEPT,
    AMEND_REMOVAL,
};

struct amendment {
    enum amendment_kind kind;
    const char *text;      /* an absolute path, a host, a port or a name; NULL for a switch */
    enum deny_class class; /* of a waiver */
    struct origin removed; /* of a removal */
};
typedef VEC(struct amendment) amendments;

const char *amendment_key(struct ctx *cx, const struct amendment *a); /* "fs.read" */
const char *amendment_words(struct ctx *cx, const struct amendment *a);
const char *amendment_option(struct ctx *cx, const struct amendment *a); /* or NULL */

/* Adds to a policy document, which a removal leaves alone. `item`, if any, stands for the text. */
void amendment_write(cJSON *document, const struct amendment *a, cJSON *item);

/* Plans a bound policy with changes. */
bool plan_amended(struct ctx *cx, const struct policy *bound, const struct facts *facts,
                  const amendments *changes, struct plan *plan);

/* Whether a key of the policy allows this path, rather than a grant; and which. */
bool switch_for_device(const char *path, enum amendment_kind *kind);

bool is_too_wide(struct ctx *cx, const struct facts *facts, const char *path); /* to be granted */

const char *first_gap(struct ctx *cx, const struct plan *plan); /* "ID (REASON)" */

/* Adds an accept for each gap that has one, and says whether any was new. */
bool amend_gaps(struct ctx *cx, const struct plan *plan, amendments *changes);

/* Fills `changes` so that the plan, lowered again with them, has no gap and allows the query. It
 * never grants a home, what is above one, or all of /dev, /proc or /sys. With `only_grants` it
 * undoes nothing, and keeps to withhold.h. If it fails, the error says why. */
bool amend_to_allow(struct ctx *cx, const struct plan *plan, struct query query, bool only_grants,
                    amendments *changes);

/* The same where `plan` is that of `bound` with `changes` so far. It becomes the plan with all. */
bool amend_further(struct ctx *cx, const struct policy *bound, struct plan *plan,
                   struct query query, bool only_grants, amendments *changes);

/* Only the first step of that with `only_grants`. The caller must plan, and see if it was enough.
 */
bool amend_unplanned(struct ctx *cx, const struct plan *plan, struct query query,
                     amendments *changes);
