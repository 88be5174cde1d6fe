/* One side of an opened connection: a non-blocking socket, with or without TLS. OpenSSL lets only
 * one thread use a connection, so one thread serves both directions, and waits for either. */
#pragma once

#include "cage-proxy/openssl.h"

struct link {
    int fd;
    size_t batch;     /* the most bytes that are passed on at once */
    SSL *tls;         /* NULL for plain HTTP */
    size_t unflushed; /* of the bytes on offer, those that TLS has taken but not sent */
    short awaited;    /* the events for poll after which a call that had to wait can go on */
};

enum link_result { LINK_MOVED, LINK_WAITS, LINK_ENDED, LINK_BROKE };

enum link_result link_read(struct link *link, char *bytes, size_t room, size_t *moved);

/* After LINK_WAITS, the next call has to offer the same bytes. */
enum link_result link_write(struct link *link, const char *bytes, size_t length, size_t *moved);

/* Until either link can go on. `other` may be NULL. False at the deadline. */
bool link_wait(struct link *link, struct link *other, int64_t deadline);

/* These three wait, up to a deadline of their own. */
bool link_handshake(struct link *link);
bool link_send_text(struct link *link, const char *text);

/* Ends our stream. Only one that is `complete` gets TLS's closing alert. */
void link_end(struct link *link, bool complete);
