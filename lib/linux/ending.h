/* A run outlasts its command: its other processes have a moment to end, and its warden cleans up.
 * So the next launch may find a port or a file still held. */
#pragma once

#include <poll.h>
#include <stdbool.h>

/* Pauses before another try. False once an ending run would have let go. `waited` starts at 0. */
static inline bool pause_for_ending_run(int *waited)
{
    enum { PAUSE_MS = 2, MOST_MS = 2000 };
    poll(NULL, 0, PAUSE_MS);
    return (*waited += PAUSE_MS) < MOST_MS;
}
