/* Which addresses are the run's own. Once it closes a socket, anyone may take the address, and we
 * may not hold the socket open to find out. But an epoll lists a file for just as long as it
 * exists, without keeping it alive. */
#include "warden/sockets.h"

#include <stdlib.h>
#include <sys/epoll.h>

static void forget(const struct warden *w, ino_t inode)
{
    for (struct server *server = w->servers; server; server = server->next)
        if (server->inode == inode)
            server->inode = 0;
}

long add_server(struct warden *w, const struct socket_call *s)
{
    struct stat st;
    struct server server = {.type = s->type};
    if (fstat(s->fd, &st) < 0 || !own_address(s->fd, &server.address))
        return -errno;
    forget(w, st.st_ino);
    living_servers(w);
    server.next = w->servers;
    server.inode = st.st_ino;
    server.only_v6 = s->family == AF_INET6 && socket_option(s->fd, IPPROTO_IPV6, IPV6_V6ONLY);
    /* A TCP socket that is shut down stops listening, and hangs up. A Unix one keeps its name. */
    struct epoll_event event = {EPOLLONESHOT, {.u64 = s->family == AF_UNIX ? 0 : st.st_ino}};
    if (epoll_ctl(w->server_files, EPOLL_CTL_ADD, s->fd, &event) < 0 &&
        epoll_ctl(w->server_files, EPOLL_CTL_MOD, s->fd, &event) < 0)
        return -errno;
    struct server *kept = malloc(sizeof *kept);
    if (!kept)
        return -ENOMEM;
    *kept = server;
    w->servers = kept;
    return 0;
}

const struct server *living_servers(struct warden *w)
{
    CTX(cx);
    if (!w->servers)
        return NULL;
    for (struct epoll_event event; epoll_wait(w->server_files, &event, 1, 0) == 1;)
        forget(w, event.data.u64);
    const char *listed =
        file_read_all(&cx, AT_FDCWD, format(&cx, "self/fdinfo/%d", w->server_files), SIZE_MAX);
    for (struct server **at = &w->servers, *server; (server = *at);) {
        if (listed && server->inode && strstr(listed, format(&cx, " ino:%lx ", server->inode))) {
            at = &server->next;
            continue;
        }
        *at = server->next;
        free(server);
    }
    return w->servers;
}
