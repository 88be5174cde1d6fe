/* Looks at a call once it has been decided, and records it if the policy stood in its way. */
#include "warden/sockets.h"

#include <arpa/inet.h>

static void note(struct call *call, enum op op, const char *target, const char *rule, bool entry)
{
    struct ctx *cx = &call->cx;
    const char *program = host_view.read_link(cx, format(cx, "%d/exe", call->thread));
    int pid = (int)status_field(call, "Tgid", 10);
    record_denial(call->warden->run.record,
                  (struct denial){op, target, rule, entry, pid > 0 ? pid : 0, program});
}

/* What the caller meant, as the policy would name it. */
struct target {
    const char *path; /* NULL: nothing that is there, or could be made */
    bool exists, folder;
    bool unseen; /* the host has it, but the run's root does not */
};

static const char *real_on_host(struct call *call, const char *path)
{
    struct open_how how = {O_PATH | O_CLOEXEC, 0, RESOLVE_IN_ROOT};
    int fd = hold(call, (int)syscall(SYS_openat2, call->warden->run.host, path, &how, sizeof how));
    return fd < 0 ? NULL : host_view.read_link(&call->cx, own_link(call, fd));
}

static struct target find_on_host(struct call *call, int dir, const char *text)
{
    struct ctx *cx = &call->cx;
    struct place start = {.path = "/"};
    if (*text != '/' && (locate_descriptor(call, dir, &start) || !start.path))
        return (struct target){0};
    const char *written = path_clean(cx, path_join(cx, start.path, text));
    if (path_within(written, "/proc/self") || path_within(written, "/proc/thread-self"))
        return (struct target){0};
    const char *path = real_on_host(call, written);
    /* If where it leads is granted, what is lacking is the link on the way. */
    if (path && !streq(path, written) && access(path, F_OK) == 0 && !after(path, "/proc"))
        path = written;
    if (path)
        return (struct target){path, .exists = true, .unseen = true};
    const char *parent = real_on_host(call, path_parent(cx, written));
    return (struct target){.path = parent ? path_join(cx, parent, path_name(written)) : NULL};
}

static struct target find(struct call *call, int dir, const char *text, enum final_link final)
{
    struct place place = {0};
    long error =
        text ? locate(call, dir, text, final, &place) : locate_descriptor(call, dir, &place);
    /* Through a link in /proc, the kernel allows what the descriptor does. */
    if (!error && place.exists)
        return (struct target){text && place.folder < 0 ? NULL : place.path, true,
                               S_ISDIR(place.st.st_mode), false};
    struct target found = {0};
    if (text && *text && (!error || error == -ENOENT) && (call->plan->t1 || after(text, "/proc/")))
        found = find_on_host(call, dir, text);
    return found.exists || error ? found : (struct target){.path = place.path};
}

static bool is_open_in_proc(struct call *call, const struct target *t)
{
    const char *own = format(&call->cx, "/proc/%d", call->thread);
    return call->plan->t1 ? !t->unseen && path_within(t->path, "/proc")
                          : path_within(t->path, own) &&
                                status_field(call, "Tgid", 10) == (unsigned)call->warden->command;
}

/* Returns whether the right is there. */
static bool check(struct call *call, enum op op, enum right right, struct target t)
{
    const struct plan *plan = call->plan;
    if (!t.path || !t.exists || (right == MAY_READ && is_open_in_proc(call, &t)))
        return false;
    struct verdict verdict = plan_may(&call->cx, plan, right, t.path);
    if (verdict.allowed && t.folder && !plan->t1 && strings_have(&plan->split, t.path))
        note(call, op, t.path, "split-folder", false);
    else if (!verdict.allowed || (t.unseen && right != MAY_WRITE))
        note(call, op, t.path, rule_name(verdict), false);
    return verdict.allowed;
}

static void check_entry(struct call *call, enum change change, struct target t)
{
    bool removes = change == CHANGE_REMOVE_FILE || change == CHANGE_MOVE_WAY;
    bool is_harmless = removes ? !t.exists : t.exists && change == CHANGE_MAKE_FOLDER && !t.unseen;
    if (!t.path || is_harmless)
        return;
    struct verdict verdict = plan_may_change(&call->cx, call->plan, change, t.path);
    if (!verdict.allowed)
        note(call, OP_WRITE, t.path, rule_name(verdict), true);
}

static void watch_open(struct call *call, const struct request *r)
{
    struct target t = find(call, r->dir, r->path, r->flags & O_NOFOLLOW ? LINK_STAY : LINK_FOLLOW);
    if (t.path && (r->flags & O_TMPFILE) == O_TMPFILE)
        check_entry(call, CHANGE_PLACE_FILE,
                    (struct target){.path = path_join(&call->cx, t.path, "#")});
    else if (!t.exists && r->flags & O_CREAT)
        check_entry(call, CHANGE_PLACE_FILE, t);
    else if (r->flags & (O_ACCMODE | O_TRUNC))
        check(call, OP_WRITE, MAY_WRITE, t);
    else if (call->plan->facts->watch_reads)
        check(call, OP_READ, MAY_READ, t);
}

static void watch_exec(struct call *call, const struct request *r)
{
    struct target t = find(call, r->dir, *r->path ? r->path : NULL, LINK_FOLLOW);
    if (!call->plan->facts->watch_reads || t.folder || !check(call, OP_EXEC, MAY_EXEC, t))
        return;
    const char *interpreter = script_interpreter(&call->cx, t.path);
    if (interpreter)
        check(call, OP_EXEC, MAY_EXEC, find(call, AT_FDCWD, interpreter, LINK_FOLLOW));
}

static void watch_move(struct call *call, const struct request *r, long result)
{
    struct target from = find(call, r->dir, r->path, LINK_ENTRY);
    if (!from.exists)
        return;
    if (r->guard == guard_link)
        check(call, OP_WRITE, MAY_WRITE, from);
    else
        check_entry(call, from.folder ? CHANGE_MOVE_WAY : CHANGE_REMOVE_FILE, from);
    check_entry(call, from.folder ? CHANGE_PLACE_WAY : CHANGE_PLACE_FILE,
                find(call, r->dir2, r->path2, LINK_ENTRY));
    if (result == -EACCES && from.folder && holds_repository(AT_FDCWD, from.path))
        note(call, OP_WRITE, from.path, class_info[CLASS_RENAME_ANCHORS].name, true);
}

static void watch_file_call(struct call *call, const struct request *r, long result)
{
    enum call_group group = call->pattern->group;
    if (r->guard == guard_open)
        watch_open(call, r);
    else if (group == CALLS_EXEC)
        watch_exec(call, r);
    else if (r->guard == guard_rename || r->guard == guard_link)
        watch_move(call, r, result);
    else if (group == CALLS_WRITE)
        check_entry(call,
                    r->guard == guard_mkdir     ? CHANGE_MAKE_FOLDER
                    : r->guard == guard_unlink  ? CHANGE_REMOVE_FILE
                    : r->guard == guard_symlink ? CHANGE_PLACE_WAY
                                                : CHANGE_PLACE_FILE,
                    find(call, r->dir, r->path, LINK_ENTRY));
    else {
        struct target t =
            find(call, r->dir, r->path, r->flags & AT_SYMLINK_NOFOLLOW ? LINK_STAY : LINK_FOLLOW);
        if (group != CALLS_LOOK)
            check(call, OP_WRITE, MAY_WRITE, t);
        else if (t.unseen)
            check(call, OP_READ, MAY_READ, t);
    }
}

static void watch_ip(struct call *call, const struct address *to, long result)
{
    bool v6 = to->any.sa_family == AF_INET6;
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(to->any.sa_family, v6 ? (const void *)&to->v6.sin6_addr : &to->v4.sin_addr, text,
              sizeof text);
    uint16_t port = ntohs(to->v4.sin_port);
    EACH (granted, call->plan->policy->net.host_ports)
        if (*granted == port && result == -ECONNREFUSED)
            return;
    note(call, OP_CONNECT, format(&call->cx, v6 ? "[%s]:%u" : "%s:%u", text, port),
         result == -ECONNREFUSED ? "net.host_ports" : "net", false);
}

static void watch_address(struct call *call, long result)
{
    struct address to = {.length = (socklen_t)int_argument(call, 2)};
    if (to.length >= sizeof to.room || read_bytes(call, call->data.args[1], &to.room, to.length))
        return;
    bool connects = streq(call->name, "connect");
    bool cut_off = result == -ENETUNREACH || result == -ECONNREFUSED || result == -EACCES;
    const char *path = (const char *)&to.room + offsetof(struct sockaddr_un, sun_path);
    if (to.any.sa_family == AF_INET || to.any.sa_family == AF_INET6) {
        if (connects && cut_off && call->plan->net != NET_ALL)
            watch_ip(call, &to, result);
    } else if (to.any.sa_family != AF_UNIX)
        return;
    else if (*path && connects)
        check(call, OP_CONNECT, MAY_CONNECT, find(call, AT_FDCWD, path, LINK_FOLLOW));
    else if (*path)
        check_entry(call, CHANGE_PLACE_FILE, find(call, AT_FDCWD, path, LINK_ENTRY));
    else if (connects && cut_off)
        note(call, OP_CONNECT, format(&call->cx, "@%s", path + 1), "ipc.unix_sockets", false);
}

void watch_call(struct call *call, long result)
{
    const char *name = call->name;
    enum call_group group = call->pattern->group;
    const struct call_rule *rule = &call->plan->calls[group];
    const char *outside = class_info[CLASS_PROCESS_ACCESS].name;
    if (rule->action == CALL_DENY && group == CALLS_SOCKET_IP)
        note(call, OP_CONNECT, name, rule->rule, false);
    else if (rule->action == CALL_DENY)
        note(call, OP_SYSCALL, name, rule->rule, false);
    else if (group == CALLS_EXEC && result == -EACCES)
        note(call, OP_EXEC, call->request ? call->request->path : "", "process.exec", false);
    else if (group == CALLS_METADATA && result == -EPERM && strstr(name, "chmod"))
        note(call, OP_SYSCALL, name, class_info[CLASS_PRIVILEGE].name, false);
    else if (call->request)
        watch_file_call(call, call->request, result);
    else if (group == CALLS_ADDRESS)
        watch_address(call, result);
    else if (group == CALLS_SIGNAL && result == -EPERM)
        note(call, OP_SIGNAL,
             format(&call->cx, "%d", int_argument(call, streq(name, "fcntl") ? 2 : 0)), outside,
             false);
    else if ((group == CALLS_PROCESS || group == CALLS_JOIN_GROUP) && result == -EPERM)
        note(call, OP_SYSCALL, name, outside, false);
}
