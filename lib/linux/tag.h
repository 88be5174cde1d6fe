/* Every process of a run carries its tag, in a limit that the kernel no longer uses and that the
 * filter keeps from being changed. */
#pragma once

#include "base/ctx.h"

#include <stdint.h>
#include <sys/types.h>

uint64_t new_tag(void);
bool apply_tag(struct ctx *cx, uint64_t tag);
bool has_tag(pid_t pid, uint64_t tag);
bool is_living_member(pid_t pid, uint64_t tag); /* a zombie still has its tag */
bool inside_a_run(void);

/* The soft limit tells the runs inside a run apart. A mark holds a serial number for each level of
 * them, from its low bits up, and the outermost run's is 0. */
enum { SERIAL_BITS = 20, MOST_SERIALS = (1 << SERIAL_BITS) - 1 };
uint64_t mark_inside(uint64_t outer, unsigned depth, unsigned serial);
bool mark_is_within(uint64_t mark, uint64_t outer);
bool apply_mark(pid_t pid, uint64_t tag, uint64_t mark);

/* False unless the process has the tag. has_mark also holds in the runs inside that one. */
bool read_mark(pid_t pid, uint64_t tag, uint64_t *mark);
bool has_mark(pid_t pid, uint64_t tag, uint64_t mark);
