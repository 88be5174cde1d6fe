/* Where the URL of a git remote leads. Pure. */
#pragma once

#include "policy/policy.h"

struct git_url {
    const char *path;       /* on this host; if NULL, then... */
    struct host_entry host; /* ...this, which has a port */
};

/* False for a transport helper, for an option, and for whatever git, curl, ssh and git-lfs might
 * not all read in the same way. */
bool git_url_parse(struct ctx *cx, const char *text, struct git_url *url);

/* Whether a run can connect to `host` by itself. */
bool run_reaches(const struct policy *policy, const struct host_entry *host);
