/* Makes one layer of an overlay out of two that lie directly on each other. */
#pragma once

#include <stdbool.h>

/* Moves into `upper` what an overlay would show of `lower`. Of two files with one name in folders
 * that are merged, the lower stays only if it is newer. After success, `lower` can be removed.
 * After a failure, the two together still hold everything.
 *
 * No overlay may be using either. The caller has CAP_DAC_OVERRIDE, and stands in /proc/self/fd. */
bool merge_layers(int upper, int lower);
