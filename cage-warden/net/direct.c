#include "cage-warden/net/direct.h"

#include "cage-warden/inner/runs.h"
#include "cage-warden/watch.h"
#include "policy/allow.h"
#include "policy/requests.h"

#include <arpa/inet.h>
#include <stdio.h>

/* The nearest run around the caller that limits the network. NULL is the outermost. */
static const struct inner_run *limiting_run(const struct call *call)
{
    const struct inner_run *run = call->inner;
    while (run && run->request.net == NET_ALL)
        run = run->outer;
    return run;
}

/* In a network of the run's own, where we keep no list of its servers. */
static bool is_taken(struct endpoint at)
{
    int family = IN6_IS_ADDR_V4MAPPED(&at.ip) ? AF_INET : AF_INET6;
    struct address address = address_of(family, at);
    OWNED int probe = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(probe, &address.any, address.length) < 0 && errno == EADDRINUSE;
}

static bool is_served_on_loopback(const struct warden *w, struct endpoint to)
{
    if (to.port == w->run.proxy_port || is_host_port(&w->plan->policy->net.host_ports, to))
        return true;
    return w->plan->shared_network ? has_server_at(to) : is_taken(to);
}

static bool is_allowed(struct call *call, const char *target)
{
    struct host_entry host;
    return host_parse(&call->cx, target, &host) && policy_reaches(call->plan->policy, &host);
}

/* What the allowlist calls this place on the host's loopback, or NULL. */
static const char *allowed_on_loopback(struct call *call, struct endpoint to)
{
    const char *literal = endpoint_text(&call->cx, to);
    if (is_allowed(call, literal))
        return literal;
    const char *named = format(&call->cx, "localhost:%u", to.port);
    return is_usual_loopback(&to.ip) && is_allowed(call, named) ? named : NULL;
}

static void request_host(struct direct_request *request, const char *target)
{
    request->kind = DIRECT_TO_HOST;
    snprintf(request->target, sizeof request->target, "%s", target);
}

/* The run's own servers and net.host_ports come before the allowlist. */
static void request_on_loopback(struct call *call, struct endpoint to,
                                struct direct_request *request)
{
    bool is_resolver = same(&to.ip, &loopback_v4) && to.port == RESOLVER_PORT;
    const char *target = limiting_run(call) ? NULL : allowed_on_loopback(call, to);
    if ((!is_resolver && !target) || is_served_on_loopback(call->warden, to))
        return;
    if (is_resolver)
        request->kind = DIRECT_TO_RESOLVER;
    else
        request_host(request, target);
}

static long request_elsewhere(struct call *call, struct endpoint to, struct direct_request *request)
{
    const char *name = name_at_address(&to.ip);
    const char *target =
        name ? format(&call->cx, "%s:%u", name, to.port) : endpoint_text(&call->cx, to);
    if (!is_allowed(call, target))
        return deny(call, name ? ECONNREFUSED : ENETUNREACH, OP_CONNECT, target, "net.allow");
    request_host(request, target);
    return 0;
}

/* An inner run is only ever turned to its own proxy, which stands before the outer one. */
long turn_to_proxy(struct call *call, struct socket_call *s, struct direct_request *request)
{
    const struct inner_run *inner = limiting_run(call);
    uint16_t proxy_port = inner ? inner->request.proxy_port : call->warden->run.proxy_port;
    if (!proxy_port || s->type != SOCK_STREAM || check_form(s))
        return 0;
    struct endpoint to = destination_of(&s->address);
    long error = 0;
    if (is_loopback(&to.ip))
        request_on_loopback(call, to, request);
    else
        error = request_elsewhere(call, to, request);
    if (!request->kind)
        return error;
    s->address = address_of(s->family, (struct endpoint){loopback_v4, proxy_port});
    if (s->family == AF_INET6) /* the proxy listens on IPv4 */
        setsockopt(s->fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return 0;
}

long send_direct_request(const struct socket_call *s, const struct direct_request *request,
                         const struct address *asked)
{
    ssize_t sent = send(s->fd, request, sizeof *request, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent == sizeof *request) {
        note_peer(s, asked);
        return 0;
    }
    return sent < 0 && errno != EAGAIN ? -errno : -ETIMEDOUT;
}

int open_resolver_socket(void)
{
    struct address address = address_of(AF_INET, (struct endpoint){loopback_v4, RESOLVER_PORT});
    OWNED int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd < 0 || bind(fd, &address.any, address.length) < 0 ? -1 : fd_take(&fd);
}
