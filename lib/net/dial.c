#include "net/dial.h"

#include "base/fd.h"
#include "net/stream.h"
#include "policy/allow.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { CONNECT_MS = 30000, HEAD_START_MS = 250 };

typedef VEC(union endpoint) endpoints;

static const uint8_t mapped[12] = {[10] = 0xff, 0xff};

/* In the form of struct host_entry, with IPv4 mapped. */
static void endpoint_address(const union endpoint *endpoint, uint8_t address[16])
{
    if (endpoint->any.sa_family == AF_INET6)
        memcpy(address, &endpoint->v6.sin6_addr, 16);
    else
        memcpy(mempcpy(address, mapped, sizeof mapped), &endpoint->v4.sin_addr, 4);
}

static union endpoint endpoint_of(const uint8_t address[16], uint16_t port)
{
    union endpoint endpoint = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (memcmp(address, mapped, sizeof mapped) == 0) {
        endpoint.v4.sin_family = AF_INET;
        memcpy(&endpoint.v4.sin_addr, address + sizeof mapped, 4);
    } else {
        memcpy(&endpoint.v6.sin6_addr, address, 16);
    }
    return endpoint;
}

static int start_connecting(const struct socket_source *source, const union endpoint *to)
{
    int family = to->any.sa_family;
    OWNED int fd = source ? source->make(source->state, family)
                          : socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t size = family == AF_INET ? sizeof to->v4 : sizeof to->v6;
    if (fd < 0 || (connect(fd, &to->any, size) < 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

/* An origin may answer and reset before we look: its bytes are still to be read. */
static bool has_connected(const struct pollfd *try)
{
    char byte;
    return !(try->revents & POLLERR) || recv(try->fd, &byte, 1, MSG_PEEK) > 0;
}

/* Each address has a head start on the next, and the first to answer wins (RFC 8305). */
static int race(struct ctx *cx, const struct socket_source *source, const endpoints *list,
                const char *name)
{
    struct pollfd *tries = alloc(cx, list->n, sizeof *tries);
    size_t started = 0, pending = 0;
    int winner = -1, cause = 0;
    int64_t deadline = deadline_in(CONNECT_MS);
    while (winner < 0 && (pending || started < list->n) && time_left(deadline)) {
        if (started < list->n) {
            int fd = start_connecting(source, &list->at[started]);
            tries[started++] = (struct pollfd){.fd = fd, .events = POLLOUT};
            if (fd < 0) {
                cause = cause ? cause : errno;
                continue;
            }
            pending++;
        }
        poll(tries, started, started < list->n ? HEAD_START_MS : time_left(deadline));
        for (struct pollfd *try = tries; try < tries + started && winner < 0; try++) {
            if (!try->revents)
                continue;
            if (has_connected(try)) {
                winner = fd_take(&try->fd);
            } else {
                cause = errno;
                fd_close(&try->fd);
                pending--;
            }
        }
    }
    while (started)
        fd_close(&tries[--started].fd);
    if (winner < 0) {
        set_error(cx, cause == ECONNREFUSED ? "refused" : "unreachable", "cannot connect to %s: %s",
                  name, strerror(pending ? ETIMEDOUT : cause));
        return -1;
    }
    fcntl(winner, F_SETFL, 0);
    stream_tune(winner);
    return winner;
}

int dial_loopback(struct ctx *cx, const struct socket_source *source, int family, uint16_t port)
{
    static const uint8_t v4[16] = {[10] = 0xff, 0xff, 127, 0, 0, 1}, v6[16] = {[15] = 1};
    endpoints both = {0};
    PUSH(cx, both, endpoint_of(family == AF_INET ? v4 : v6, port));
    PUSH(cx, both, endpoint_of(family == AF_INET ? v6 : v4, port));
    return race(cx, source, &both, format(cx, "localhost:%d", port));
}

struct addresses look_up_here(const char *name)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *list;
    struct addresses found = {.error = getaddrinfo(name, NULL, &hints, &list)};
    if (found.error)
        return found;
    for (struct addrinfo *one = list; one && found.n < COUNT(found.at); one = one->ai_next)
        memcpy(&found.at[found.n++], one->ai_addr, one->ai_addrlen);
    freeaddrinfo(list);
    return found;
}

struct addresses (*look_up)(const char *name) = look_up_here;

static void refuse_address(struct ctx *cx, const struct host_entry *host, const union endpoint *to,
                           const char *class)
{
    char digits[INET6_ADDRSTRLEN];
    bool v4 = to->any.sa_family == AF_INET;
    inet_ntop(to->any.sa_family, v4 ? (const void *)&to->v4.sin_addr : &to->v6.sin6_addr, digits,
              sizeof digits);
    const char *address = format(cx, v4 ? "%s" : "[%s]", digits);
    set_error(cx, "not-allowed",
              "%s leads to the %s address %s; to allow that, add --allow-host %s:%d", host->text,
              class, address, address, host->port);
}

/* The families take turns, so that a dead one costs one head start. */
static bool resolve(struct ctx *cx, const struct policy *policy, const struct host_entry *host,
                    endpoints *list)
{
    struct addresses found = look_up(host->name);
    if (found.error)
        return fail(cx, "unknown-host", "cannot look up %s: %s", host->name,
                    gai_strerror(found.error));
    endpoints families[2] = {0};
    EACH (one, found) {
        uint8_t address[16];
        endpoint_address(one, address);
        union endpoint to = endpoint_of(address, host->port);
        const char *class = policy ? address_refusal(policy, address, host->port) : NULL;
        endpoints *family = &families[one->any.sa_family != found.at[0].any.sa_family];
        if (class)
            refuse_address(cx, host, &to, class);
        else
            PUSH(cx, *family, to);
    }
    for (size_t turn = 0; turn < families[0].n || turn < families[1].n; turn++)
        EACH_OF (family, families)
            if (turn < family->n)
                PUSH(cx, *list, family->at[turn]);
    return list->n > 0;
}

int dial_host(struct ctx *cx, const struct policy *policy, const struct host_entry *host)
{
    if (host_is_localhost(host))
        return dial_loopback(cx, NULL, AF_INET, host->port);
    endpoints list = {0};
    if (host->kind == HOST_ADDRESS)
        PUSH(cx, list, endpoint_of(host->address, host->port));
    else if (!resolve(cx, policy, host, &list))
        return -1;
    return race(cx, NULL, &list, host->text);
}
