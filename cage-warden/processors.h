/* Where and when receivers run. Waking a thread on an idle processor can cost more than a whole
 * call, above all in a virtual machine. The kernel keeps a caller and its receiver together, except
 * when a descriptor is handed over. So while a lone caller opens file after file, both are pinned
 * to one processor. That ends before the run can ask about it or pass it on to a child. */
#pragma once

#include "cage-warden/call.h"

/* Called before each wait for a call. */
void schedule_as_receiver(bool is_one_of_several);

/* Pins this thread and the caller, unless two are pinned already or the run could notice. */
void pin_together(const struct call *call);

void unpin(void);

/* For the calls that tell, set or pass on a thread's processors. */
long on_affinity(struct call *call);

int count_processors(void);
