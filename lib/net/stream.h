/* Messages on blocking TCP sockets, with deadlines. */
#pragma once

#include "base/ctx.h"

#include <pthread.h>
#include <stdint.h>

/* Deadlines are in milliseconds of the monotonic clock. */
#define NO_DEADLINE INT64_MAX
int64_t deadline_in(int milliseconds);
int time_left(int64_t deadline); /* for poll */
bool stream_readable(int fd, int64_t deadline);

/* Reads one message and no byte more, and puts a NUL after it: `buffer` holds `limit` + 1.
 * `measure` gives the length of a whole message, or 0. Returns that length, or 0 with errno
 * EMSGSIZE, ETIMEDOUT, EPIPE for an early end, or the socket's own error. */
size_t stream_read(int fd, char *buffer, size_t limit, size_t (*measure)(const char *, size_t),
                   int64_t deadline);
bool stream_send(int fd, const void *bytes, size_t length);
bool stream_send_text(int fd, const char *text);

/* Sends small writes at once, and notices a peer that has vanished. */
void stream_tune(int fd);

/* For a socket on loopback, where nothing congests. A host's default may be BBR, which sets a timer
 * for each packet. */
void stream_stop_pacing(int fd);

/* Whether close, or the end of this process, sends a reset and drops what is unsent. */
void stream_reset_on_close(int fd, bool reset);

/* A thread with a small stack. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
