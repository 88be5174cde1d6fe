/* From options to a bound policy, and from rules to a plan: the steps of a launch that cagectl
 * shares. Each reads the results before it and makes a new one. */
#pragma once

#include "launch/options.h"

/* The policy as it was given, with the command line laid over it. */
struct source {
    struct policy policy;
    const char *text; /* of its file, or NULL for a preset */
    const char *file; /* where that file really is, or NULL if it has no name */
    const char *name; /* the name of it that the run must not change, or NULL */
};

/* Also loads the data file, and closes --policy-fd. */
bool source_read(struct ctx *cx, const struct options *options, struct source *source);

/* The policy as it applies to this user in this folder. */
struct prepared {
    const struct options *options;
    struct policy policy, bound;
    struct bindings bindings;
    struct facts facts; /* nothing yet of the kernel, or of the run's descriptors and reports */
};

/* `user` comes from probe_user. prepare_unbound leaves `bound` empty. */
bool prepare_unbound(struct ctx *cx, const struct options *options, const struct source *source,
                     const struct facts *user, struct prepared *p);
bool prepare_bound(struct ctx *cx, const struct options *options, const struct source *source,
                   const struct facts *user, struct prepared *p);

/* source_read, probe_user and prepare_bound. */
bool prepare_policy(struct ctx *cx, const struct options *options, struct prepared *p);

/* For a step that builds facts: makes the file behind a descriptor one of the launcher's own. */
void protect_descriptor(struct ctx *cx, struct facts *facts, int fd);

/* What the kernel must be asked for a policy. */
bool wants_own_network(const struct policy *policy);
bool wants_servers(const struct policy *policy);

/* The same rules, with facts that include the kernel's: ready to be lowered. */
struct rules rules_with_kernel(struct ctx *cx, const struct rules *gathered, struct kernel kernel);
