/* Runs git in a repository that a run may have prepared, so that nothing in it starts a program.
 * Pass only plumbing commands that neither read the work tree's files nor reach a remote. Errors
 * are "git". */
#pragma once

#include "cagectl/undo/hunks.h"
#include "rules/facts.h"

#include <stdio.h>
#include <sys/types.h>

struct git {
    const char *top, *program;
    strings environment;
    struct {
        FILE *stream; /* NULL while none runs */
        pid_t pid;
    } reader;
};

bool is_repository_top(struct ctx *cx, const char *folder);

/* The nearest at or above `folder`, or NULL. */
const char *repository_top(struct ctx *cx, const char *folder);

/* For the repository around user->cwd, which must exist. */
struct git *git_open(struct ctx *cx, const struct facts *user);

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Runs `git WORDS MORE`, where `more` may be NULL, and splits its output after each `end`. */
bool git_run(struct ctx *cx, const struct git *git, const char *const *words, const strings *more,
             char end, strings *output);

struct git_object {
    const char *id;           /* NULL with a fault */
    struct contents contents; /* with a fault if it is missing or too large */
};

/* `name` is an object's id, perhaps with a suffix such as "^{tree}". */
struct git_object git_read(struct ctx *cx, struct git *git, const char *name);
