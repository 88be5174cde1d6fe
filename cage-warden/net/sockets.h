/* The run's sockets. No filter sees an address, and Landlock cannot deny a Unix socket by its name.
 * So, unless plan/sockets.h says otherwise, every connect and bind is performed by the warden, on
 * its own copy of the address. */
#pragma once

#include "cage-warden/call.h"
#include "linux/loopback.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { RESOLVER_PORT = 53 };

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
        struct sockaddr_storage room;
    };
    socklen_t length;
};

struct socket_call {
    int fd; /* ours, for the caller's socket */
    int family, type;
    struct address address;
    atomic_bool *admission; /* its flag for the proxy, if that was set */
};

/* The handlers, and the thread that answers the proxy. */
long on_address(struct call *call);
long on_listen(struct call *call);
bool must_perform_listen(const struct call *call);
long on_share_port(struct call *call);
long on_route_socket(struct call *call);
long on_route_call(struct call *call);
long on_socket(struct call *call);
long on_udp_socket(struct call *call);
long on_datagram_pair(struct call *call);
long on_peer_name(struct call *call);
void *serve_proxy(void *warden);

/* direct.c: for UDP in a network of the run's own. It needs a capability. */
int open_resolver_socket(void);

/* interfaces.c: whether the first argument is a stand-in for a route netlink socket. */
bool is_on_route_socket(struct call *call);

/* mute_udp.c */
bool is_mute_socket(const struct socket_call *s);
long ready_mute_bind(struct socket_call *s);

/* borrow.c */
long hand_out_socket(struct call *call, int ours); /* answers socket(2); takes `ours` */
ino_t socket_inode(pid_t pid, int fd);             /* 0 if it is no socket */
long borrow_socket(struct call *call, struct socket_call *s);
void let_go(const struct plan *plan, int fd); /* once a socket needs us no more */
bool let_go_of_closed(void);                  /* returns whether there was one */

/* servers.c: the run's sockets in a network that it shares with the host. sockets.c holds a lock
 * around all that uses them. */
struct server {
    ino_t inode;
    int type;
    struct address address;
    bool only_v6;
    uint64_t owner, audience; /* the marks of the run that made it, and of that which it answers */
    struct server *next;
};
long add_server(const struct call *call, const struct socket_call *s);
const struct server *living_servers(void);

/* unix.c, loopback.c. Each makes or readies the call, or returns -errno. */
long ready_abstract_connect(struct call *call, struct socket_call *s);
long ready_path_connect(struct call *call, struct socket_call *s);
long bind_abstract(struct call *call, const struct socket_call *s);
long bind_path(struct call *call, const struct socket_call *s);
long ready_loopback_connect(struct call *call, struct socket_call *s);
long ready_loopback_bind(struct socket_call *s);
long listen_on_loopback(struct call *call, struct socket_call *s, int backlog);
uint64_t audience_of_port(const struct call *call, const struct address *address);
long share_loopback_port(struct call *call, const struct socket_call *s, bool shares);

/* Of a Unix address; empty for an abstract name. An address has zeros after its end. */
static inline const char *socket_path(const struct address *address)
{
    return (const char *)&address->room + offsetof(struct sockaddr_un, sun_path);
}

static inline bool own_address(int fd, struct address *address)
{
    *address = (struct address){.length = sizeof address->room};
    return getsockname(fd, &address->any, &address->length) == 0;
}

/* Of a TCP socket: it has no connection, and is not making one. */
static inline bool is_unconnected(int fd)
{
    struct tcp_info info;
    socklen_t length = sizeof info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 &&
           info.tcpi_state == TCP_CLOSE;
}

/* -1 if it cannot be read. */
static inline int socket_option(int fd, int level, int name)
{
    int value;
    socklen_t length = sizeof value;
    return getsockopt(fd, level, name, &value, &length) == 0 ? value : -1;
}
