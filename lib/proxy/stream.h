/* Bytes on blocking TCP sockets: handshakes with a deadline, and the pump. */
#pragma once

#include "proxy/http.h"

#include <pthread.h>
#include <stdatomic.h>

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
void stream_reset_on_close(int fd, bool reset);

/* Discards input until the peer has all that we sent and our end of stream. To close with unread
 * input would reset the connection, and drop what is still on its way. */
void stream_linger(int fd);

/* A thread with a small stack. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* One direction of a connection. */
struct flow {
    int from, to;
    struct http_body *body; /* if set, what follows its end is discarded */
    atomic_bool malformed;  /* that body was, and `to` has been shut down */
};

/* Copies a struct flow to its end, and passes that end on. Fit for thread_start. */
void *flow_run(void *flow);

/* Both directions, until both have ended. */
void stream_join(int a, int b);
