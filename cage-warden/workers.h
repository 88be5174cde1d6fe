/* The threads that answer calls. A receiver takes call after call. When a call is slow, a new
 * thread takes the receiver's seat, and the old one ends with its call. So a slow call delays only
 * itself, and a quick one costs no switch of threads. Every call wakes every idle receiver, so
 * there are several seats only while calls queue up. */
#pragma once

#include "cage-warden/call.h"

bool start_thread(void *(*body)(void *), void *argument);
pid_t start_child(void); /* like fork, but it shares our table of descriptors */
/* Waits for such a child, which exits with 0 or an errno. Returns 0 or -errno. */
long result_of_child(pid_t child);

/* Between these two, we start no thread or child, so none takes the id of a caller that ends. */
void hold_new_ids(void);
void release_new_ids(void);

/* A monitor thread notices slow calls. `receive` is the loop of each new receiver. */
bool workers_start(struct warden *w, void (*receive)(struct warden *w, unsigned seat));

/* The receiver brackets each call with these. end_turn says whether it is still the receiver. */
uint64_t begin_turn(unsigned seat, pid_t caller, bool could_be_loading);
bool end_turn(uint64_t turn);

/* Between calls. The first seat, 0, is taken from the start, and one always stays taken. */
bool leaves_seat(unsigned seat);
bool has_several_receivers(void);
bool has_lone_caller(void);

/* For a call that is about to wait: has a new receiver started at once. */
bool expect_delay(const struct call *call);
/* For a call that seldom waits: the same, but only if one was slow of late. A new receiver takes
 * longer to start than most calls take. */
bool allow_for_delay(const struct call *call);

/* Runs `attempt`, which may wait for ever and returns -EINTR when interrupted. It is given up when
 * the caller is gone or has a signal to handle. */
long wait_interruptibly(struct call *call, long (*attempt)(struct call *call, const void *work),
                        const void *work);
