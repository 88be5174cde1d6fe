/* Where and when receivers run. Waking a thread on an idle processor can cost more than a whole
 * call, above all in a virtual machine. The kernel keeps a caller and its receiver together, except
 * when a descriptor is handed over. Nothing here decides a call's result. */
#pragma once

#include <sched.h>
#include <stdbool.h>

/* Called by each new receiver. */
void schedule_as_receiver(void);

/* Keeps this thread on its present processor. At most one thread is pinned. */
void pin_receiver(void);
bool is_pinned(void);

/* Lets the thread that is pinned, if any, run anywhere again. */
void unpin_receiver(void);

/* If this thread is pinned, pins `caller` beside it and returns true. The caller must get its `own`
 * processors back before it resumes. */
bool pin_caller(pid_t caller, cpu_set_t *own);

int count_processors(void);
