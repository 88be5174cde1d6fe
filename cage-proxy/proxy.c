/* Accepts connections, and gives each a thread, so that a slow one stalls no other. */
#include "cage-proxy/proxy.h"

#include "base/fd.h"
#include "cage-proxy/ask_warden.h"
#include "cage-proxy/client.h"
#include "cage-proxy/direct.h"
#include "cage-proxy/names.h"
#include "cage-proxy/pump.h"
#include "net/dial.h"
#include "net/stream.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_CONNECTIONS = 4096, PAUSE_MS = 5, LAST_BYTES_MS = 2000 };

struct proxy {
    struct proxy_setup setup;
    struct admitted_ports *admitted;
    atomic_int connections;
};

struct connection {
    struct proxy *proxy;
    struct listener listener;
    int fd, family;
};

static int socket_of_run(void *state, int family)
{
    const struct proxy *proxy = state;
    return ask_for_socket(&proxy->setup,
                          (struct proxy_message){.kind = PROXY_NEEDS_SOCKET, .family = family});
}

static void relay(const struct connection *connection)
{
    CTX(cx);
    struct socket_source run = {socket_of_run, connection->proxy};
    OWNED int fd = dial_loopback(&cx, connection->listener.kind == LISTENER_RUN_PORT ? &run : NULL,
                                 connection->family, connection->listener.port);
    if (fd >= 0)
        pump_both_ways(connection->fd, fd);
    else /* a reset is the nearest thing to a refusal that is left */
        stream_reset_on_close(connection->fd, true);
}

static void *serve_connection(void *argument)
{
    struct connection *connection = argument;
    stream_tune(connection->fd);
    stream_stop_pacing(connection->fd);
    if (connection->listener.kind == LISTENER_PROXY)
        client_serve(&connection->proxy->setup, connection->fd);
    else
        relay(connection);
    close(connection->fd);
    connection->proxy->connections--;
    free(connection);
    return NULL;
}

static bool take_admission(struct admitted_ports *admitted, const union endpoint *peer)
{
    return peer->any.sa_family == AF_INET && peer->v4.sin_addr.s_addr == htonl(INADDR_LOOPBACK) &&
           atomic_exchange(&admitted->of_port[ntohs(peer->v4.sin_port)], false);
}

static bool start_connection(struct connection made)
{
    struct connection *connection = malloc(sizeof *connection);
    pthread_t thread;
    if (!connection)
        return false;
    *connection = made;
    if (made.proxy->connections++ < MAX_CONNECTIONS &&
        thread_start(&thread, serve_connection, connection)) {
        pthread_detach(thread);
        return true;
    }
    made.proxy->connections--;
    free(connection);
    return false;
}

/* A client that connected directly may speak any protocol, so it gets no text. */
static void turn_away(int fd)
{
    CTX(cx);
    uint8_t first;
    if (stream_readable(fd, deadline_in(PAUSE_MS)) && recv(fd, &first, 1, MSG_PEEK) == 1 &&
        is_direct_request(first))
        stream_reset_on_close(fd, true);
    else
        stream_send_text(fd, http_error(&cx, 503, "too many connections at once; close some"));
}

static void admit(struct proxy *proxy, const struct listener *listener)
{
    union endpoint peer = {.v6 = {0}};
    OWNED int fd = accept4(listener->fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_CLOEXEC);
    if (fd < 0) {
        /* Out of descriptors or memory, the listener stays ready until a connection ends. */
        if (errno != EAGAIN && errno != ECONNABORTED)
            poll(NULL, 0, PAUSE_MS);
        return;
    }
    if (listener->kind == LISTENER_PROXY && proxy->admitted &&
        !take_admission(proxy->admitted, &peer))
        return;
    if (start_connection((struct connection){proxy, *listener, fd, peer.any.sa_family}))
        fd_take(&fd);
    else if (listener->kind == LISTENER_PROXY)
        turn_away(fd);
}

void proxy_serve(const struct proxy_setup *setup, struct admitted_ports *admitted)
{
    CTX(cx);
    struct proxy proxy = {.setup = *setup, .admitted = admitted};
    size_t listeners = setup->listeners.n;
    struct pollfd *watched = alloc(&cx, listeners + 2, sizeof *watched);
    struct pollfd *warden = &watched[listeners], *resolver = warden + 1;
    for (size_t i = 0; i < listeners; i++)
        watched[i] = (struct pollfd){.fd = setup->listeners.at[i].fd, .events = POLLIN};
    *warden = (struct pollfd){.fd = setup->warden,
                              .events = setup->place == PROXY_ON_HOST ? POLLRDHUP : POLLIN};
    *resolver = (struct pollfd){.fd = -1, .events = POLLIN};
    if (setup->place == PROXY_ON_HOST && !admitted) /* the run has a network of its own */
        resolver->fd = ask_for_socket(setup, (struct proxy_message){.kind = PROXY_NEEDS_RESOLVER});

    /* When the run has ended, connections that it left waiting are still taken. */
    int64_t end = NO_DEADLINE;
    for (int ready = 0; (ready > 1 || end == NO_DEADLINE) && time_left(end);) {
        ready = poll(watched, listeners + 2, -1);
        for (size_t i = 0; ready > 0 && i < listeners; i++)
            if (watched[i].revents)
                admit(&proxy, &setup->listeners.at[i]);
        if (ready > 0 && resolver->revents)
            names_serve_datagram(setup, resolver->fd);
        if (warden->revents && end == NO_DEADLINE)
            end = deadline_in(LAST_BYTES_MS);
    }
    for (size_t i = 0; i < listeners; i++)
        close(watched[i].fd);
    while (proxy.connections && time_left(end))
        poll(NULL, 0, PAUSE_MS);
    _exit(0); /* threads that are left use this frame */
}
