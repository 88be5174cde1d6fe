/* The difference between two texts. */
#pragma once

#include "base/ctx.h"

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
