/* Receives each trapped call, finds who handles it, and answers. */
#pragma once

#include "cage-warden/state.h"

/* Returns when the run is over, or when another thread has become the receiver. */
void serve(struct warden *w, unsigned seat);
