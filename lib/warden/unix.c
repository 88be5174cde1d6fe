/* Unix sockets: those in the run's tmp and writable trees, the named ones, and its own abstract
 * ones. */
#include "warden/sockets.h"

#include <stdio.h>
#include <sys/wait.h>

enum { NAME_AT = offsetof(struct sockaddr_un, sun_path) };

static bool is_valid(const struct address *address)
{
    return address->any.sa_family == AF_UNIX && address->length <= sizeof address->local;
}

/* Empty for an abstract name. The copy of the address has zeros after its end. */
static const char *path_of(const struct address *address)
{
    return (const char *)&address->room + NAME_AT;
}

/* Each type of socket has abstract names of its own. */
static bool is_own_abstract(struct warden *w, const struct socket_call *s)
{
    for (const struct server *server = living_servers(w); server; server = server->next)
        if (server->type == s->type && server->address.length == s->address.length &&
            !memcmp(&server->address.room, &s->address.room, s->address.length))
            return true;
    return false;
}

long ready_unix_connect(struct call *call, struct socket_call *s)
{
    if (!is_valid(&s->address))
        return -EINVAL;
    if (!*path_of(&s->address))
        return call->plan->own_network || is_own_abstract(call->warden, s) ? 0 : -ECONNREFUSED;

    struct place place;
    long error = locate(call, AT_FDCWD, path_of(&s->address), LINK_FOLLOW, &place);
    if (error || (error = open_object(call, &place)))
        return error;
    if (!place.path || !plan_may(&call->cx, call->plan, MAY_CONNECT, place.path).allowed)
        return -EACCES;
    s->address.length = sizeof s->address.local;
    (void)snprintf(s->address.local.sun_path, sizeof s->address.local.sun_path, "%s",
                   own_link(call, place.object));
    return 0;
}

/* On the host, a service's abstract name would bring its clients to the run. */
static long bind_abstract(struct call *call, struct socket_call *s)
{
    const char *name = path_of(&s->address) + 1;
    if (!call->plan->own_network && *name == '/' &&
        plan_may(&call->cx, call->plan, MAY_CONNECT, path_clean(&call->cx, name)).class !=
            CLASS_NONE)
        return -EADDRINUSE;
    if (bind(s->fd, &s->address.any, s->address.length) < 0)
        return -errno;
    return call->plan->own_network ? 0 : add_server(call->warden, s);
}

/* A socket remembers its path as given, and programs hand that on, so we bind the caller's very
 * words from the caller's folder. The run's own calls wait meanwhile, so they mean the same. Our
 * threads share one working directory, hence the child. */
static long bind_as_written(int cwd, const struct socket_call *s)
{
    if (*path_of(&s->address) == '/')
        return result_of(bind(s->fd, &s->address.any, s->address.length));
    pid_t child = fork_quietly(0, NULL);
    if (child == 0)
        _exit(fchdir(cwd) < 0 || bind(s->fd, &s->address.any, s->address.length) < 0 ? errno : 0);
    int status;
    if (child < 0 || waitpid(child, &status, __WALL) < 0)
        return -errno;
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

/* Whether the words lead to the same folder for us, and will go on doing so. The run can change its
 * working directory and its descriptors unseen, so we hold the one and follow no link of /proc. */
static bool means_the_same(struct call *call, int cwd, const char *text, const struct place *place)
{
    const char *way = format(&call->cx, "%.*s.", (int)(path_name(text) - text), text);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    OWNED int folder = (int)syscall(SYS_openat2, cwd, way, &how, sizeof how);
    struct stat ours, theirs;
    return folder >= 0 && fstat(folder, &ours) == 0 && fstat(place->folder, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

long bind_unix(struct call *call, struct socket_call *s)
{
    const char *text = path_of(&s->address);
    if (!is_valid(&s->address))
        return -EINVAL;
    if (!*text)
        return bind_abstract(call, s);

    struct place place;
    long error = locate(call, AT_FDCWD, text, LINK_ENTRY, &place);
    if (error || place.exists)
        return error ? error : -EADDRINUSE;
    if (!plan_may_change(&call->cx, call->plan, CHANGE_PLACE_FILE, place.path).allowed)
        return -EACCES;
    if ((error = adopt_umask(call)))
        return error;
    OWNED int cwd = open(format(&call->cx, "%d/cwd", call->thread), O_PATH | O_CLOEXEC);
    if (means_the_same(call, cwd, text, &place))
        return bind_as_written(cwd, s);
    const char *direct = format(&call->cx, "%s/%s", own_link(call, place.folder), place.name);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(direct) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    memcpy(address.sun_path, direct, strlen(direct));
    return result_of(bind(s->fd, (const struct sockaddr *)&address, sizeof address));
}
