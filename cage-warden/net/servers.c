/* Which addresses are the run's own. Once it closes a socket, anyone may take the address, and we
 * may not hold the socket open to find out. But an epoll lists a file for just as long as it
 * exists, without keeping it alive. */
#include "cage-warden/net/sockets.h"

#include "cage-warden/inner/runs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

static struct server *servers;
static int server_files = -1; /* an epoll of them */

static void forget(ino_t inode)
{
    for (struct server *server = servers; server; server = server->next)
        if (server->inode == inode)
            server->inode = 0;
}

long add_server(const struct call *call, const struct socket_call *s)
{
    struct stat st;
    struct server server = {.type = s->type, .owner = mark_of(call->inner)};
    if (fstat(s->fd, &st) < 0 || !own_address(s->fd, &server.address))
        return -errno;
    if (server_files < 0 && (server_files = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return -errno;
    forget(st.st_ino);
    living_servers();
    if (s->family != AF_UNIX)
        server.audience = audience_of_port(call, &server.address);
    server.next = servers;
    server.inode = st.st_ino;
    server.only_v6 = s->family == AF_INET6 && socket_option(s->fd, IPPROTO_IPV6, IPV6_V6ONLY);
    /* A TCP socket that is shut down stops listening, and hangs up. A Unix one keeps its name. */
    struct epoll_event event = {EPOLLONESHOT, {.u64 = s->family == AF_UNIX ? 0 : st.st_ino}};
    if (epoll_ctl(server_files, EPOLL_CTL_ADD, s->fd, &event) < 0 &&
        epoll_ctl(server_files, EPOLL_CTL_MOD, s->fd, &event) < 0)
        return -errno;
    struct server *kept = malloc(sizeof *kept);
    if (!kept)
        return -ENOMEM;
    *kept = server;
    servers = kept;
    return 0;
}

typedef VEC(ino_t) inodes;

static int inode_order(const void *left, const void *right)
{
    const ino_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Sorted. None if they cannot be read, so that no address counts as the run's. */
static inodes listed_inodes(struct ctx *cx)
{
    static const char field[] = " ino:";
    inodes listed = {0};
    const char *at =
        file_read_all(cx, AT_FDCWD, format(cx, "self/fdinfo/%d", server_files), SIZE_MAX);
    while (at && (at = strstr(at, field)))
        PUSH(cx, listed, strtoull(at += strlen(field), NULL, 16));
    if (listed.n)
        qsort(listed.at, listed.n, sizeof *listed.at, inode_order);
    return listed;
}

const struct server *living_servers(void)
{
    CTX(cx);
    if (!servers)
        return NULL;
    for (struct epoll_event event; epoll_wait(server_files, &event, 1, 0) == 1;)
        forget(event.data.u64);
    inodes listed = listed_inodes(&cx);
    for (struct server **at = &servers, *server; (server = *at);) {
        if (listed.n && server->inode &&
            bsearch(&server->inode, listed.at, listed.n, sizeof *listed.at, inode_order)) {
            at = &server->next;
            continue;
        }
        *at = server->next;
        free(server);
    }
    return servers;
}
