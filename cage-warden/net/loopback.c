/* TCP on T2, where the run shares the host's loopback. It may connect to its proxy, to
 * net.host_ports and to its own servers. Those answer only the run, unless net.listen names their
 * port: we give both ends a key for TCP's MD5 signatures, and the kernel drops what is not signed.
 * An inner run stands to the enclosing one as a run does to the host, on both tiers. */
#include "cage-warden/net/endpoint.h"

#include "cage-warden/inner/runs.h"
#include "linux/tag.h"

#include <netinet/tcp.h>
#include <string.h>

long check_form(const struct socket_call *s)
{
    if (socket_option(s->fd, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_TCP && !is_mute_socket(s))
        return -EACCES;
    if (s->address.any.sa_family != s->family)
        return -EAFNOSUPPORT;
    return s->address.length < (s->family == AF_INET ? sizeof s->address.v4
                                                     : offsetof(struct sockaddr_in6, sin6_scope_id))
               ? -EINVAL
               : 0;
}

/* While the run listens there, the kernel lets nobody else. */
static const struct server *server_at(struct endpoint to)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(&to.ip);
    for (const struct server *server = living_servers(); server; server = server->next) {
        struct endpoint at = endpoint_of(&server->address);
        if (server->address.any.sa_family != AF_UNIX && at.port == to.port &&
            (same(&at.ip, &to.ip) || (v4 && same(&at.ip, &any_v4)) ||
             (same(&at.ip, &in6addr_any) && !(v4 && server->only_v6))))
            return server;
    }
    return NULL;
}

bool has_server_at(struct endpoint to)
{
    return server_at(to);
}

/* The nearest run around the caller that does not open the port to the one around it. NULL is the
 * outermost. */
static const struct inner_run *audience_of(const struct call *call, uint16_t port)
{
    const struct inner_run *run = call->inner;
    while (run && (run->request.net == NET_ALL || ports_have(&run->request.listen, port)))
        run = run->outer;
    return run;
}

uint64_t audience_of_port(const struct call *call, const struct address *address)
{
    return mark_of(audience_of(call, endpoint_of(address).port));
}

/* For a server of the caller's; NULL if it answers everyone. */
static const uint8_t *key_for_port(const struct call *call, uint16_t port)
{
    const struct warden *w = call->warden;
    const struct inner_run *audience = audience_of(call, port);
    if (audience)
        return audience->key;
    return w->plan->shared_network && !ports_have(&w->plan->policy->net.listen, port) ? w->key
                                                                                      : NULL;
}

/* For all peers of one family. */
static long sign(const uint8_t *secret, const struct socket_call *s, const struct in6_addr *any)
{
    struct tcp_md5sig key = {.tcpm_addr = address_of(s->family, (struct endpoint){*any, 0}).room,
                             .tcpm_flags = TCP_MD5SIG_FLAG_PREFIX,
                             .tcpm_keylen = KEY_BYTES};
    memcpy(key.tcpm_key, secret, KEY_BYTES);
    return result_of(setsockopt(s->fd, IPPROTO_TCP, TCP_MD5SIG_EXT, &key, sizeof key));
}

static long sign_all(const uint8_t *secret, const struct socket_call *s)
{
    long error = sign(secret, s, &any_v4);
    return error || s->family == AF_INET ? error : sign(secret, s, &in6addr_any);
}

static long admit_to_proxy(const struct warden *w, struct socket_call *s)
{
    struct address own = address_of(s->family, (struct endpoint){loopback_v4, 0});
    if (!is_unconnected(s->fd))
        return 0;
    /* We need its port before it connects. */
    setsockopt(s->fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){0}, sizeof(int));
    /* EINVAL: it is bound already. */
    if ((bind(s->fd, &own.any, own.length) < 0 && errno != EINVAL) || !own_address(s->fd, &own))
        return -errno;
    struct endpoint from = endpoint_of(&own);
    if (!same(&from.ip, &loopback_v4) && !is_any(&from.ip))
        return -ECONNREFUSED;
    s->admission = &w->admitted->of_port[from.port];
    *s->admission = true;
    return 0;
}

bool is_host_port(const ports *host_ports, struct endpoint to)
{
    return is_usual_loopback(&to.ip) && ports_have(host_ports, to.port);
}

static long ready_outermost_connect(const struct warden *w, struct socket_call *s,
                                    struct endpoint to, const struct server *server)
{
    const struct policy *policy = w->plan->policy;
    if (!w->plan->shared_network)
        return 0;
    if (w->admitted && to.port == w->run.proxy_port && same(&to.ip, &loopback_v4))
        return admit_to_proxy(w, s);
    if (server && server->audience)
        return -ECONNREFUSED;
    if (server)
        return ports_have(&policy->net.listen, to.port) ? 0 : sign_all(w->key, s);
    return is_host_port(&policy->net.host_ports, to) ? 0 : -ECONNREFUSED;
}

long ready_loopback_connect(struct call *call, struct socket_call *s)
{
    long error = check_form(s);
    if (error)
        return error;
    struct endpoint to = destination_of(&s->address);
    s->address = address_of(s->family, to);

    /* The errors are those of a network namespace. */
    if (!is_loopback(&to.ip))
        return -ENETUNREACH;
    const struct server *server = server_at(to);
    for (const struct inner_run *run = call->inner; run; run = run->outer) {
        if (server && server->audience == run->mark)
            return sign_all(run->key, s);
        bool is_own = server && mark_is_within(server->owner, run->mark);
        if (!is_own && run->request.net != NET_ALL && !is_host_port(&run->request.host_ports, to))
            return -ECONNREFUSED;
    }
    return ready_outermost_connect(call->warden, s, to, server);
}

long ready_loopback_bind(struct socket_call *s)
{
    struct endpoint at = endpoint_of(&s->address);
    long error = check_form(s);
    if (error)
        return error;
    if (!is_loopback(&at.ip) && !is_any(&at.ip))
        return -EADDRNOTAVAIL;
    return is_mute_socket(s) ? ready_mute_bind(s) : 0;
}

static long set_sharing(int fd, bool shares)
{
    return result_of(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){shares}, sizeof(int)));
}

/* Connections to a port of net.listen are not signed, so an outsider that shared it would be given
 * some of the run's. */
long share_loopback_port(struct call *call, const struct socket_call *s, bool shares)
{
    struct address own;
    if (!own_address(s->fd, &own))
        return -errno;
    if (s->family != AF_UNIX && socket_option(s->fd, SOL_SOCKET, SO_ACCEPTCONN) &&
        !key_for_port(call, endpoint_of(&own).port))
        return shares ? -ENOPROTOOPT : 0;
    return set_sharing(s->fd, shares);
}

static bool joins_own_server(const struct call *call, const struct socket_call *s,
                             const struct address *own)
{
    bool only_v6 = s->family == AF_INET6 && socket_option(s->fd, IPPROTO_IPV6, IPV6_V6ONLY);
    for (const struct server *server = living_servers(); server; server = server->next)
        if (server->owner == mark_of(call->inner) && server->only_v6 == only_v6 &&
            !memcmp(&server->address.room, &own->room, own->length))
            return true;
    return false;
}

/* The first socket at an address listens without SO_REUSEPORT, so the kernel refuses it if an
 * outsider is there, whose connections it would take. */
static long listen_signed(const struct call *call, const struct socket_call *s,
                          const struct address *own, int backlog)
{
    if (socket_option(s->fd, SOL_SOCKET, SO_REUSEPORT) == 0 || joins_own_server(call, s, own))
        return result_of(listen(s->fd, backlog));
    long result = set_sharing(s->fd, false);
    if (!result)
        result = result_of(listen(s->fd, backlog));
    set_sharing(s->fd, true);
    return result;
}

long listen_on_loopback(struct call *call, struct socket_call *s, int backlog)
{
    const int device = LOOPBACK_DEVICE;
    struct address own;
    /* Once set, only a capability can change it, and that goes for us too. */
    if (socket_option(s->fd, SOL_SOCKET, SO_BINDTOIFINDEX) != device &&
        setsockopt(s->fd, SOL_SOCKET, SO_BINDTOIFINDEX, &device, sizeof device) < 0)
        return -errno;
    if (!own_address(s->fd, &own))
        return -errno;
    const uint8_t *key = key_for_port(call, endpoint_of(&own).port);
    if (key)
        return sign_all(key, s) ? -EACCES : listen_signed(call, s, &own, backlog);
    /* A port that the kernel once chose is still reported after it is given up, and listen would
     * choose another. EINVAL: the socket does have this one. */
    if (bind(s->fd, &own.any, own.length) < 0 && errno != EINVAL)
        return -errno;
    long error = set_sharing(s->fd, false);
    return error ? error : result_of(listen(s->fd, backlog));
}
