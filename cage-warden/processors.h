/* Where and when receivers run. Waking a thread on an idle processor costs more than a whole call,
 * above all in a virtual machine. The kernel keeps a caller and its receiver together, except when
 * a descriptor is handed over. Nothing here decides a call's result. */
#pragma once

#include <stdbool.h>

/* Called by each new receiver. */
void schedule_as_receiver(void);

/* Keeps this thread on its present processor, to which each plain answer then draws the caller. */
void pin_receiver(void);

/* Lets the thread that is pinned, if any, run anywhere again. */
void unpin_receiver(void);

int count_processors(void);
