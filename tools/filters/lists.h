/* The system calls that the filters know. Names are separated by spaces; one that starts with "?"
 * is left out if this libseccomp does not know it yet. */
#pragma once

#include "linux/filters.h"

struct source_pattern {
    enum call_group group;
    const char *names;
    struct call_test tests[TESTS_EACH]; /* those in use come first */
};

extern const struct source_pattern source_patterns[]; /* by group; ends with NULL names */
extern const char *const source_allowlists[ALLOWLISTS];
