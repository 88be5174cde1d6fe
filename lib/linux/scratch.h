/* The folders on the host that stand in for /tmp and /dev/shm on T2. On T1 all do nothing. */
#pragma once

#include "plan/plan.h"

bool make_scratch(struct ctx *cx, const struct plan *plan);
void remove_scratch(const struct plan *plan);
void remove_unused_scratch(const struct plan *plan); /* no command has run */

/* As unlinkat with AT_REMOVEDIR. */
int remove_folder(int dir, const char *path);

/* Freeing a folder can take ten times as long as removing its name. From now on, the first that are
 * removed stay open, and so are freed only when this process ends. */
void free_folders_at_exit(void);

/* Follows no link. `proc` leads to a procfs that shows this process. */
void remove_tree_at(const char *proc, int dir, const char *path);
