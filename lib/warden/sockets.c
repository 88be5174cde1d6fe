#include "warden/sockets.h"

#include "proxy/proxy.h"

#include <sys/time.h>

struct timed_connect {
    struct socket_call *s;
    long long deadline;
};

static long attempt_connect(struct call *call, void *socket_call)
{
    const struct socket_call *s = socket_call;
    long result = result_of(connect(s->fd, &s->address.any, s->address.length));
    if (s->type != SOCK_DGRAM && (!result || result == -EINPROGRESS))
        let_go(call->warden, s->fd);
    else if (s->ticket && result != -EINTR)
        *s->ticket = false;
    return result;
}

/* A waiting call is interrupted and made again, which would restart SO_SNDTIMEO for ever. */
static long attempt_timed_connect(struct call *call, void *timed_connect)
{
    const struct timed_connect *timed = timed_connect;
    long result = attempt_connect(call, timed->s);
    if (result != -EINTR || now_ms() < timed->deadline)
        return result;
    return timed->s->family == AF_UNIX ? -EAGAIN : -EINPROGRESS;
}

static long defer_connect(struct call *call, struct socket_call *s)
{
    struct timeval limit;
    socklen_t length = sizeof limit;
    if (getsockopt(s->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, &length) < 0 || !timerisset(&limit))
        return defer(call, attempt_connect, s);
    struct timed_connect *timed = alloc(&call->cx, 1, sizeof *timed);
    timed->s = s;
    timed->deadline =
        now_ms() + (limit.tv_sec < INT_MAX ? limit.tv_sec : INT_MAX) * 1000 + limit.tv_usec / 1000;
    return defer(call, attempt_timed_connect, timed);
}

static bool is_ip(const struct socket_call *s)
{
    return s->family == AF_INET || s->family == AF_INET6;
}

static bool on_hosts_loopback(const struct call *call, const struct socket_call *s)
{
    return is_ip(s) && call->plan->shared_network;
}

static long perform_connect(struct call *call, struct socket_call *s)
{
    long error = s->family == AF_UNIX         ? ready_unix_connect(call, s)
                 : on_hosts_loopback(call, s) ? ready_loopback_connect(call, s)
                                              : 0;
    if (error)
        return error;
    bool waits = s->type != SOCK_DGRAM && !(fcntl(s->fd, F_GETFL) & O_NONBLOCK);
    return waits ? defer_connect(call, s) : attempt_connect(call, s);
}

static long attempt_bind(struct call *call, struct socket_call *s)
{
    if (s->family == AF_UNIX)
        return bind_unix(call, s);
    long error = on_hosts_loopback(call, s) ? ready_loopback_bind(s) : 0;
    return error ? error : result_of(bind(s->fd, &s->address.any, s->address.length));
}

static long perform_bind(struct call *call, struct socket_call *s)
{
    long result = attempt_bind(call, s);
    if (result == -EADDRINUSE && call->warden->made) { /* perhaps only we still hold it */
        let_go_of_closed(call->warden);
        result = attempt_bind(call, s);
    }
    if (s->family == AF_NETLINK)
        let_go(call->warden, s->fd);
    return result;
}

long on_address(struct call *call)
{
    struct socket_call *s = alloc(&call->cx, 1, sizeof *s);
    bool connects = streq(call->name, "connect");
    long error = borrow_socket(call, s);
    if (error)
        return !connects && (error == -EISCONN || error == -ECONNREFUSED) ? -EINVAL : error;
    s->address.length = (socklen_t)int_argument(call, 2);
    if (s->address.length > sizeof s->address.room || s->address.length < sizeof(sa_family_t))
        return -EINVAL;
    if ((error = read_bytes(call, call->data.args[1], &s->address.room, s->address.length)))
        return error;
    if (is_ip(s) && call->plan->net == NET_NONE)
        return -EACCES;
    return connects ? perform_connect(call, s) : perform_bind(call, s);
}

long on_listen(struct call *call)
{
    struct socket_call s;
    long result = borrow_socket(call, &s);
    if (result)
        return result == -EISCONN ? 0 : result == -ECONNREFUSED ? -EINVAL : result;
    bool is_new = on_hosts_loopback(call, &s) && !socket_option(s.fd, SOL_SOCKET, SO_ACCEPTCONN);
    if (on_hosts_loopback(call, &s) && (result = ready_loopback_listen(call, &s)))
        return result;
    if (listen(s.fd, int_argument(call, 1)) < 0)
        return -errno;
    let_go(call->warden, s.fd);
    return is_new ? add_server(call->warden, &s) : 0;
}

/* The proxy stands in the host's network, and we in the run's. */
void *serve_proxy(void *warden)
{
    const struct warden *w = warden;
    for (struct proxy_message message; fd_receive(w->run.proxy, &message, sizeof message, NULL);) {
        if (message.kind == PROXY_REFUSED) {
            message.target[sizeof message.target - 1] = '\0';
            record_denial(w->run.record,
                          (struct denial){OP_CONNECT, message.target, .rule = "net.allow"});
            continue;
        }
        OWNED int fd = socket(message.family == AF_INET6 ? AF_INET6 : AF_INET,
                              SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        fd_send(w->run.proxy, "", 1, fd);
    }
    return NULL;
}
