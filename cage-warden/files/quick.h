/* The usual open for reading: one into a granted folder that takes no walk. */
#pragma once

#include "cage-warden/call.h"

#define NOT_QUICK (LONG_MIN + 4)

/* The call's result, or NOT_QUICK if it needs a walk. That has had no effect. */
long open_quickly(struct call *call, int dir, const char *text, int flags);

/* Whether the path stays in one of the trees of plain_trees.h, with all its links and "..". */
bool stays_in_plain_tree(struct call *call, int dir, const char *text);

/* What an absolute path stands for in the run's tmp or home, unless it meets a link there. NULL if
 * it is not redirected, or takes a walk. */
const char *own_path_of(struct call *call, const char *text);

/* Whether the path leads, by no link but the root's, to where the system keeps its files. Such a
 * program lies in no redirected folder, and neither does its interpreter. */
bool is_system_program(struct call *call, const char *text);

/* Gives the caller a file that is open only for reading, and may end the call before we have closed
 * our copy. Nothing may wait after it. release_copy is for once the call's ctx has been freed. */
long hand_over_for_reading(struct call *call, int fd, bool closes_on_exec);
void release_copy(struct call *call);

/* Lets a call that takes a lock continue once we hold no file that the run has been given. */
long on_lock(struct call *call);
