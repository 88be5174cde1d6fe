/* Hosts and allowlist entries. One parser gives each host one canonical form. */
#pragma once

#include "base/ctx.h"

#include <stdint.h>

enum host_kind { HOST_NAME, HOST_DOMAIN, HOST_ADDRESS };

/* One entry of net.allow: a name, "*.domain", an address or a range, each with an optional port. */
struct host_entry {
    enum host_kind kind;
    const char *name;    /* lower case, no final dot; for HOST_DOMAIN, what follows "*." */
    uint8_t address[16]; /* IPv4 is held as ::ffff:a.b.c.d */
    unsigned prefix;     /* how many bits of `address` count */
    uint16_t port;       /* 0: any */
    const char *text;    /* the canonical spelling */
    /* Only in net.allow. policy/requests.h says what they mean. */
    strings methods, paths; /* empty: any */
    bool implied;           /* it is there because a credential names it */
};
typedef VEC(struct host_entry) host_list;

/* On failure the error's message says why, without saying where. */
bool host_entry_parse(struct ctx *cx, const char *text, struct host_entry *entry);

/* The same for one destination, HOST[:PORT]: it refuses "*.domain" and ranges. */
bool host_parse(struct ctx *cx, const char *text, struct host_entry *host);

/* The same host on another port, where 0 is any. */
struct host_entry host_on_port(struct ctx *cx, struct host_entry host, uint16_t port);

/* Whether every destination that `narrow` names is among those of `wide`. */
bool host_entry_covers(const struct host_entry *wide, const struct host_entry *narrow);
/* The same if ports are left out. */
bool host_covers_ignoring_port(const struct host_entry *wide, const struct host_entry *narrow);

/* Whether the first `prefix` bits are alike. */
bool range_holds(const uint8_t range[16], unsigned prefix, const uint8_t address[16]);
