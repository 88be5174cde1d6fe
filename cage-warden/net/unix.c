/* Unix sockets: those in the run's tmp and writable trees, the named ones, and its own abstract
 * ones. */
#include "base/path.h"
#include "cage-warden/files/home.h"
#include "cage-warden/files/request.h"
#include "cage-warden/files/undo.h"
#include "cage-warden/inner/runs.h"
#include "cage-warden/inner/verdicts.h"
#include "cage-warden/net/first_name.h"
#include "cage-warden/net/sockets.h"
#include "cage-warden/watch.h"
#include "cage-warden/workers.h"
#include "linux/tag.h"
#include "rules/may.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_FOLDERS = 256 };

static bool is_valid(const struct address *address)
{
    return address->any.sa_family == AF_UNIX && address->length <= sizeof address->local;
}

/* Each type of socket has abstract names of its own. */
static bool is_own_abstract(const struct call *call, const struct socket_call *s)
{
    for (const struct server *server = living_servers(); server; server = server->next)
        if (mark_is_within(server->owner, mark_of(call->inner)) && server->type == s->type &&
            server->address.length == s->address.length &&
            !memcmp(&server->address.room, &s->address.room, s->address.length))
            return true;
    return false;
}

/* On the host, a service's abstract name would bring its clients to the run. So the run gets a name
 * of its own for it, as an X server stops if it cannot bind one. False if there is no room. */
static bool avoid_services(struct call *call, struct address *address)
{
    struct ctx *cx = &call->cx;
    const char *name = socket_path(address) + 1;
    if (call->plan->own_network || *name != '/' ||
        !is_services_name(cx, &call->plan->rules, path_clean(cx, name)))
        return true;
    const char *suffix = format(cx, "cage-%d-%" PRIx64, getpid(), mark_of(call->inner));
    size_t start = address->length + 1; /* after a NUL, so the name still reads the same */
    if (start + strlen(suffix) > sizeof address->local)
        return false;
    memcpy((char *)&address->room + start, suffix, strlen(suffix));
    address->length = (socklen_t)(start + strlen(suffix));
    return true;
}

long ready_abstract_connect(struct call *call, struct socket_call *s)
{
    if (!is_valid(&s->address))
        return -EINVAL;
    if (call->plan->own_network || is_own_abstract(call, s))
        return 0;
    return avoid_services(call, &s->address) && is_own_abstract(call, s) ? 0 : -ECONNREFUSED;
}

long bind_abstract(struct call *call, const struct socket_call *s)
{
    struct address address = s->address;
    if (!is_valid(&address))
        return -EINVAL;
    if (!avoid_services(call, &address))
        return -EADDRINUSE;
    if (bind(s->fd, &address.any, address.length) < 0)
        return -errno;
    return call->plan->own_network ? 0 : add_server(call, s);
}

static long set_path(struct address *address, const char *path)
{
    if (strlen(path) >= sizeof address->local.sun_path)
        return -ENAMETOOLONG;
    *address = (struct address){.local.sun_family = AF_UNIX, .length = sizeof address->local};
    memcpy(address->local.sun_path, path, strlen(path));
    return 0;
}

long ready_path_connect(struct call *call, struct socket_call *s)
{
    if (!is_valid(&s->address))
        return -EINVAL;
    struct place place;
    const char *text = format(&call->cx, "%s", socket_path(&s->address));
    long error = locate_object(
        call, (struct lookup){AT_FDCWD, text, LAST_FOLLOW, .right = MAY_CONNECT}, &place);
    if (error || (error = set_path(&s->address, own_link(call, place.object))))
        return error;
    struct verdict verdict = judge_place(call, MAY_CONNECT, &place);
    if (!verdict.allowed)
        return deny_path(call, MAY_CONNECT, place.path, verdict);
    bool could_be_renamed = !call->plan->guard && !in_scratch(verdict) &&
                            rules_may(&call->cx, &call->plan->rules, MAY_WRITE, place.path).allowed;
    return could_be_renamed ? check_first_name(call, s, &place) : 0;
}

/* Our threads share one working directory and one umask, hence the child. It shares our table of
 * descriptors, so that it keeps no other call's file open. */
static long bind_from(struct call *call, int folder, int fd, const struct address *address)
{
    unsigned long long mask = status_field(call, "Umask", 8);
    if (mask > ACCESSPERMS || !still_waiting(call))
        return -ESRCH;
    pid_t child = start_child();
    if (child == 0) {
        umask((mode_t)mask);
        bool bound =
            (folder < 0 || fchdir(folder) == 0) && bind(fd, &address->any, address->length) == 0;
        _exit(bound ? 0 : errno);
    }
    return result_of_child(child);
}

static long find_new_socket(struct call *call, const char *text, struct route *route,
                            struct place *place)
{
    *route = (struct route){.start = -1};
    struct lookup lookup = {AT_FDCWD, text, LAST_ENTRY, MAY_WRITE, .creates = true, .route = route};
    long error = locate(call, lookup, place);
    if (!error && route->folders.n > MOST_FOLDERS)
        return -ELOOP;
    if (error || (error = look_at(call, place)))
        return error;
    if (place->exists)
        return -EADDRINUSE;
    struct verdict verdict = caller_may_change(call, CHANGE_PLACE_FILE, place->path);
    return verdict.allowed ? 0 : deny_entry(call, place->path, verdict);
}

/* A socket remembers its path as given, and programs hand that on, so the kernel gets the caller's
 * very words. They keep their meaning while we hold the lock of every folder on the way. */
long bind_path(struct call *call, const struct socket_call *s)
{
    if (!is_valid(&s->address))
        return -EINVAL;
    const char *text = format(&call->cx, "%s", socket_path(&s->address));
    struct address address = s->address;
    struct route locked, route;
    struct place place;
    long error = find_new_socket(call, text, &locked, &place);
    /* The real path is the next best to hand on. */
    if (!error && place.redirected && !set_path(&address, place.path)) {
        text = place.path;
        error = find_new_socket(call, text, &locked, &place);
    }
    if (error)
        return error;
    LOCKED lock = lock_folders(call, locked.folders.at, locked.folders.n);
    if ((error = find_new_socket(call, text, &route, &place)))
        return error;
    if ((error = keep_absence(call, &place)))
        return error == -EEXIST || error == LOOK_AGAIN ? -EADDRINUSE : error;

    bool means_the_same =
        !route.translated && route.folders.n == locked.folders.n &&
        !memcmp(route.folders.at, locked.folders.at, route.folders.n * sizeof *route.folders.at);
    struct address direct;
    if (means_the_same)
        error = bind_from(call, route.start, s->fd, &address);
    else if (!(error = set_path(&direct, place.name)))
        error = bind_from(call, place.folder, s->fd, &direct);
    if (error)
        return error;
    if (!still_waiting(call))
        take_back_entry(call, &place, 0);
    else if (!call->plan->guard)
        note_own_socket(&place);
    return 0;
}
