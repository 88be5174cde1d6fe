/* With an allowlist, a program needs no proxy variable. Its connections to the resolver and to
 * allowed hosts are made to the proxy instead, which judges them again; see net/direct.h. */
#pragma once

#include "cage-warden/net/endpoint.h"
#include "net/direct.h"

/* If the connection is one for the proxy, fills in `request` and puts the proxy's address in `s`.
 * Returns -errno for a host that is not allowed. Needs the lock of sockets.c. */
long turn_to_proxy(struct call *call, struct socket_call *s, struct direct_request *request);

/* For a socket that has just connected to the proxy, in place of `asked`. */
long send_direct_request(const struct socket_call *s, const struct direct_request *request,
                         const struct address *asked);

/* stand_ins.c */
struct in_addr address_for_name(const char *name);      /* 0 if none is left */
const char *name_at_address(const struct in6_addr *ip); /* NULL unless it is a stand-in */

/* peer_names.c: what getpeername tells of the socket. */
void note_peer(const struct socket_call *s, const struct address *peer);
