/* Finds the command, and says why when it cannot run. Errors are "not-found" and
 * "not-executable". */
#pragma once

#include "plan/plan.h"

/* Every file that `name` could mean, in the order of PATH. Looked up before the cage exists, where
 * a program that is not granted can still be told from one that is not there. */
strings command_candidates(struct ctx *cx, const struct policy *bound, const char *cwd,
                           const char *name);

/* The first that may be run, as execvp(3) would choose. */
const char *command_choose(struct ctx *cx, const struct plan *plan, const char *name,
                           const strings *candidates);

/* Sets the error for an execve that has just failed. */
void command_explain_failure(struct ctx *cx, const struct plan *plan, const char *path);
