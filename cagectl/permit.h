/* The actions of cagectl permit. Their operands are those after the action's name and before "--".
 */
#pragma once

#include "cagectl.h"
#include "launch/approval.h"

subcommand permit_request, permit_approve;

/* In UTC, or "never" for a negative time. */
const char *time_text(struct ctx *cx, long long seconds);

/* The grant whose id starts with `id`, with or without its "sha256:". */
const struct permit *permit_named(struct ctx *cx, const struct store *store, const char *id);

/* permit_terms.c: what would be approved. */
struct proposal {
    struct prepared prepared;
    struct approval approval;
    const char *store;
    struct permit terms;
    const struct permit *base; /* of an escalation, or NULL */
};

bool propose(struct ctx *cx, struct options *options, struct proposal *p);
