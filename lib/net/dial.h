/* Outgoing connections. Each function returns a blocking socket, or -1 with one of the errors
 * "not-allowed", "unknown-host", "refused", "unreachable" and "upstream". */
#pragma once

#include "net/http.h"
#include "policy/policy.h"

#include <netinet/in.h>

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct addresses {
    int error; /* of getaddrinfo */
    size_t n;
    union endpoint at[128];
};
struct addresses look_up_here(const char *name);

/* What dial_host asks: look_up_here, unless the program sets another. */
extern struct addresses (*look_up)(const char *name);

/* Where new non-blocking TCP sockets come from. */
struct socket_source {
    int (*make)(void *state, int family);
    void *state;
};

/* To a port on loopback, by `family` and then the other. A NULL source is our own network. */
int dial_loopback(struct ctx *cx, const struct socket_source *source, int family, uint16_t port);

/* To any address of a host. With a policy, only to those that address_refusal lets pass. */
int dial_host(struct ctx *cx, const struct policy *policy, const struct host_entry *host);

/* upstream.c: another HTTP proxy. */
struct upstream {
    struct host_entry host;
    const char *fields; /* the line with its credentials, or "" */
};

/* http://[user:password@]host[:port][/]. No error repeats the credentials. */
bool upstream_parse(struct ctx *cx, const char *url, struct upstream *upstream);
int upstream_dial(struct ctx *cx, const struct upstream *upstream);

/* Asks for a tunnel on a connection to a proxy. Returns the head of its answer, or NULL. */
const char *upstream_ask(struct ctx *cx, const struct upstream *upstream, int fd,
                         const struct host_entry *target);

/* A tunnel to the target. Of a refusal, the error holds only the status. */
int upstream_tunnel(struct ctx *cx, const struct upstream *upstream,
                    const struct host_entry *target);
