/* The difference between two texts. */
#pragma once

#include "base/ctx.h"

#include <sys/types.h>

struct contents {
    const char *bytes; /* NULL if they cannot be had */
    size_t size;
    const char *fault; /* then why not */
    bool is_outdated;  /* the present file is not what the run left */
};

bool is_binary(struct contents contents);

/* A unified diff without its header, in raw bytes. Neither side may be binary, and SIGCHLD must not
 * be ignored. */
const char *hunks_of(struct ctx *cx, struct contents old, struct contents new);

/* The same in two steps with one `cx`, so that several can be under way. */
struct comparison {
    pid_t diff; /* or 0 */
    int output;
    const char *hunks; /* without a diff; NULL after an error */
};
struct comparison hunks_begin(struct ctx *cx, struct contents old, struct contents new);
const char *hunks_finish(struct ctx *cx, struct comparison comparison);
