/* The system calls that the filters know. Names are separated by spaces; one that starts with "?"
 * is left out if this libseccomp does not know it yet. */
#pragma once

#include "linux/filters.h"

struct source_pattern {
    enum call_group group;
    const char *names;
    struct call_test tests[3];
};

extern const struct source_pattern source_patterns[]; /* by group; ends with NULL names */
extern const char command_allowlist[], warden_allowlist[], proxy_allowlist[];
