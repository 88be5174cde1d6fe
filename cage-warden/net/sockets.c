#include "cage-warden/net/sockets.h"

#include "cage-warden/net/direct.h"
#include "cage-warden/watch.h"
#include "cage-warden/workers.h"
#include "plan/sockets.h"
#include "rules/inner.h"

#include <poll.h>
#include <pthread.h>

enum { HANDSHAKE_MS = 30000 };

/* Held for the steps that never wait, so that the run cannot race them. Not for a path, whose file
 * system may be slow. */
static pthread_mutex_t addresses = PTHREAD_MUTEX_INITIALIZER;

static bool is_ip(const struct socket_call *s)
{
    return s->family == AF_INET || s->family == AF_INET6;
}

static bool has_path(const struct socket_call *s)
{
    return s->family == AF_UNIX && *socket_path(&s->address);
}

static bool on_hosts_loopback(const struct call *call, const struct socket_call *s)
{
    return is_ip(s) && call->plan->shared_network;
}

static long attempt_connect(struct call *call, const void *socket_call)
{
    const struct socket_call *s = socket_call;
    long result = result_of(connect(s->fd, &s->address.any, s->address.length));
    if (s->type != SOCK_DGRAM && (!result || result == -EINPROGRESS))
        let_go(call->plan, s->fd);
    return result;
}

static long ready_connect(struct call *call, struct socket_call *s, struct direct_request *request)
{
    if (on_hosts_loopback(call, s) && is_mute_socket(s)) /* AF_UNSPEC would free its device */
        return -EACCES;
    if (s->type == SOCK_DGRAM && s->address.any.sa_family == AF_UNSPEC) /* it disconnects */
        return 0;
    if (has_path(s))
        return ready_path_connect(call, s);
    long error = 0;
    pthread_mutex_lock(&addresses);
    if (s->family == AF_UNIX)
        error = ready_abstract_connect(call, s);
    else if (is_ip(s) && has_stand_ins(call->plan))
        error = turn_to_proxy(call, s, request);
    if (!error && on_hosts_loopback(call, s))
        error = ready_loopback_connect(call, s);
    pthread_mutex_unlock(&addresses);
    return error;
}

/* On loopback it is over at once, unless the proxy's queue is full. */
static long await_handshake(int fd)
{
    struct pollfd watched = {.fd = fd, .events = POLLOUT};
    if (TEMP_FAILURE_RETRY(poll(&watched, 1, HANDSHAKE_MS)) <= 0)
        return -ETIMEDOUT;
    if (watched.revents == POLLOUT)
        return 0;
    int error = socket_option(fd, SOL_SOCKET, SO_ERROR);
    return error > 0 ? -error : -ECONNRESET;
}

/* A socket's options can make the kernel hold back the handshake's last packet. */
static void acknowledge_now(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
}

static void disconnect(int fd)
{
    (void)!connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    socket_option(fd, SOL_SOCKET, SO_ERROR); /* clears the ECONNRESET that this leaves */
}

/* Only a connection that reaches the proxy has its admission taken. Any other would leave that to
 * the next owner of the port, so we see the handshake through, even on a non-blocking socket. It is
 * never interrupted, since a restarted call would not know what is still to be done. */
static long connect_to_proxy(struct call *call, const struct socket_call *s,
                             const struct direct_request *request, const struct address *asked)
{
    long result = attempt_connect(call, s);
    long error = result == -EINPROGRESS ? await_handshake(s->fd) : result;
    if (!error && request->kind)
        error = send_direct_request(s, request, asked);
    if (!error) {
        acknowledge_now(s->fd);
        return result;
    }
    if (s->admission)
        *s->admission = false;
    if (!result || result == -EINPROGRESS) /* it was our attempt that began */
        disconnect(s->fd);
    return error;
}

static long perform_connect(struct call *call, struct socket_call *s)
{
    if (is_ip(s) && call->plan->net == NET_NONE)
        return -EACCES;
    struct address asked = s->address;
    struct direct_request request = {0};
    long error = ready_connect(call, s, &request);
    if (error)
        return error;
    if (s->admission || (request.kind && is_unconnected(s->fd)))
        return connect_to_proxy(call, s, &request, &asked);
    if (s->type == SOCK_DGRAM || fcntl(s->fd, F_GETFL) & O_NONBLOCK)
        return attempt_connect(call, s);
    if (!allow_for_delay(call))
        return -ENOMEM;
    bool begins = is_ip(s) && is_unconnected(s->fd);
    long result = wait_interruptibly(call, attempt_connect, s);
    if (result == -ENOMEM && begins) /* we gave it up, but the handshake would go on */
        disconnect(s->fd);
    return result;
}

/* In a network namespace the kernel refuses for us, so a denial is known by its error. */
static void note_refusal(struct call *call, const struct address *to, long result)
{
    sa_family_t family = to->any.sa_family;
    if (result != -ENETUNREACH && result != -ECONNREFUSED && result != -EACCES)
        return;
    if (family == AF_UNIX && !*socket_path(to))
        deny(call, 0, OP_CONNECT, format(&call->cx, "@%s", socket_path(to) + 1),
             "ipc.unix_sockets");
    if ((family != AF_INET && family != AF_INET6) || call->plan->net == NET_ALL)
        return;
    uint16_t port = ntohs(to->v4.sin_port);
    EACH (granted, call->plan->policy->net.host_ports)
        if (*granted == port && result == -ECONNREFUSED)
            return;
    const char *rule = result == -ECONNREFUSED ? "net.host_ports" : "net";
    deny(call, 0, OP_CONNECT, endpoint_text(&call->cx, endpoint_of(to)),
         call->inner ? INNER_RULE_NAME : rule);
}

static long attempt_bind(struct call *call, struct socket_call *s)
{
    if (s->family == AF_UNIX)
        return bind_abstract(call, s);
    long error = on_hosts_loopback(call, s) ? ready_loopback_bind(s) : 0;
    return error ? error : result_of(bind(s->fd, &s->address.any, s->address.length));
}

static long perform_bind(struct call *call, struct socket_call *s)
{
    if (is_ip(s) && call->plan->net == NET_NONE)
        return -EACCES;
    if (has_path(s))
        return bind_path(call, s);
    pthread_mutex_lock(&addresses);
    long result = attempt_bind(call, s);
    if (result == -EADDRINUSE && let_go_of_closed()) /* perhaps only we still held it */
        result = attempt_bind(call, s);
    pthread_mutex_unlock(&addresses);
    if (s->family == AF_NETLINK)
        let_go(call->plan, s->fd);
    return result;
}

long on_address(struct call *call)
{
    struct socket_call s;
    bool connects = call->data.nr == SYS_connect;
    if (is_on_route_socket(call))
        return 0;
    long result = borrow_socket(call, &s);
    if (result)
        return !connects && (result == -EISCONN || result == -ECONNREFUSED) ? -EINVAL : result;
    s.address.length = (socklen_t)int_argument(call, 2);
    if (s.address.length > sizeof s.address.room || s.address.length < sizeof(sa_family_t))
        return -EINVAL;
    if ((result = read_bytes(call, call->data.args[1], &s.address.room, s.address.length)))
        return result;
    if (!connects)
        return perform_bind(call, &s);
    struct address asked = s.address;
    result = perform_connect(call, &s);
    if (result < 0 && asked.length < sizeof asked.room)
        note_refusal(call, &asked, result);
    return result;
}

static long perform_listen(struct call *call, struct socket_call *s)
{
    bool shared = on_hosts_loopback(call, s);
    bool is_new = shared && !socket_option(s->fd, SOL_SOCKET, SO_ACCEPTCONN);
    int backlog = int_argument(call, 1);
    long error = shared ? listen_on_loopback(call, s, backlog) : result_of(listen(s->fd, backlog));
    if (error)
        return error;
    let_go(call->plan, s->fd);
    return is_new ? add_server(call, s) : 0;
}

/* Elsewhere the call comes to us only for the sake of inner runs. */
bool must_perform_listen(const struct call *call)
{
    return call->plan->shared_network || !(call->plan->facts->features & HAS_GETFD);
}

long on_listen(struct call *call)
{
    if (!must_perform_listen(call))
        return CONTINUE;
    struct socket_call s;
    long result = borrow_socket(call, &s);
    if (result == -EISCONN)
        return 0;
    if (result)
        return result == -ECONNREFUSED ? -EINVAL : result;
    pthread_mutex_lock(&addresses);
    result = perform_listen(call, &s);
    pthread_mutex_unlock(&addresses);
    return result;
}

long on_share_port(struct call *call)
{
    struct socket_call s;
    int value;
    long result = borrow_socket(call, &s);
    if (result == -EISCONN || result == -ECONNREFUSED)
        return -ENOPROTOOPT;
    if (result)
        return result;
    if (int_argument(call, 4) < (int)sizeof value)
        return -EINVAL;
    if ((result = read_bytes(call, call->data.args[3], &value, sizeof value)))
        return result;
    pthread_mutex_lock(&addresses);
    result = share_loopback_port(call, &s, value);
    pthread_mutex_unlock(&addresses);
    return result;
}
