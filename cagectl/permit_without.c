/* --without: approve all but some capabilities. */
#include "permit.h"

#include "base/path.h"

/* What goes with `unwanted`: all that lies in it, and all that would imply it. */
static bool falls_with(struct capability unwanted, struct capability c)
{
    if (unwanted.kind == CAN_USE_LOOPBACK || unwanted.kind == CAN_REACH_ALL)
        return is_ip_network(c);
    if (unwanted.kind == CAN_READ && c.kind <= CAN_EXECUTE)
        c.kind = CAN_READ;
    if (c.kind != unwanted.kind)
        return false;
    if (!*unwanted.value || capability_covers(unwanted, c))
        return true;
    /* A grant of /dev does not cover /dev/shm/x, but whoever withholds /dev means that too. */
    if (capability_info[c.kind].value != VALUE_PATH || streq(unwanted.value, "/"))
        return false;
    return path_within(capability_rule(c).path, unwanted.value);
}

static bool read_capability(struct ctx *cx, const struct prepared *p, const char *text,
                            struct capability *c)
{
    size_t length = strcspn(text, "=");
    const char *name = substring(cx, text, length);
    strings names = {0};
    *c = (struct capability){CAPABILITY_KINDS, ""};
    if (text[length])
        c->value = text + length + 1;
    for (enum capability_kind kind = 0; kind < CAPABILITY_KINDS; kind++)
        if (!is_denial((struct capability){kind, ""})) {
            PUSH(cx, names, capability_info[kind].name);
            if (streq(name, capability_info[kind].name))
                c->kind = kind;
        }
    if (streq(text, "network"))
        c->kind = CAN_REACH_ALL;
    if (c->kind == CAPABILITY_KINDS)
        return fail(cx, "usage", "--without %s: give NAME or NAME=VALUE, with one of: %s, network",
                    text, joined(cx, &names, ", "));
    if (*c->value && capability_info[c->kind].value == VALUE_PATH) {
        const char *path = after(c->value, "literal:") ? capability_rule(*c).path : c->value;
        path = path_expand(cx, p->facts.home, path);
        if (*path == '~' || after(path, "${"))
            return fail(cx, "usage",
                        "--without %s: that is not expanded here; write the path as cagectl permit "
                        "request shows it",
                        text);
        c->value = real_path(cx, &host_view, path_join(cx, p->options->cwd, path));
    }
    return !*c->value || capability_valid(cx, *c) ||
           fail(cx, "usage", "--without %s: %s takes no such value", text, name);
}

static bool hosts_overlap(struct host_entry a, struct host_entry b)
{
    if (!a.port || !b.port)
        a.port = b.port = 0;
    return host_entry_covers(&a, &b) || host_entry_covers(&b, &a);
}

/* Whether `c` gives some of `unwanted`, though it may not cover it. */
static bool overlaps(struct ctx *cx, struct capability c, struct capability unwanted)
{
    if (unwanted.kind == CAN_USE_SOCKET && *unwanted.value) /* a writable tree's are reachable */
        return c.kind == CAN_WRITE &&
               (capability_covers(c, (struct capability){CAN_WRITE, unwanted.value}) ||
                path_within(capability_rule(c).path, unwanted.value));
    if (c.kind == CAN_REACH_PUBLIC)
        return unwanted.kind == CAN_REACH_HOST && !*unwanted.value;
    struct host_entry a, b;
    return c.kind == CAN_REACH_HOST && unwanted.kind == CAN_REACH_HOST && *unwanted.value &&
           host_entry_parse(cx, c.value, &a) && host_entry_parse(cx, unwanted.value, &b) &&
           hosts_overlap(a, b);
}

static bool leave_out(struct ctx *cx, struct proposal *p, const char *text,
                      struct capability unwanted)
{
    capabilities left = {0};
    EACH (c, p->terms.approved)
        if (!falls_with(unwanted, *c))
            PUSH(cx, left, *c);
    bool asked = false;
    EACH (c, p->request.capabilities)
        asked |= falls_with(unwanted, *c) || capability_covers(*c, unwanted);
    if (!asked)
        return fail(cx, "usage",
                    "--without %s: the request has no such capability; see cagectl "
                    "permit request",
                    text);
    if (capabilities_cover(&left, unwanted)) {
        if (unwanted.kind > CAN_WRITE)
            return fail(cx, "usage", "--without %s: a wider capability covers it; leave that out",
                        text);
        PUSH(cx, left, {unwanted.kind == CAN_READ ? CANNOT_TOUCH : CANNOT_WRITE, unwanted.value});
    }
    p->terms.approved = left;
    return true;
}

static bool check_withheld(struct ctx *cx, const struct proposal *p, const char *text,
                           struct capability unwanted)
{
    capabilities gone = {0};
    PUSH(cx, gone, unwanted);
    EACH (c, p->request.capabilities)
        if (c->kind == CAN_USE_SOCKET && falls_with(unwanted, *c))
            PUSH(cx, gone, *c);
    EACH (c, p->terms.approved)
        EACH (other, gone)
            if (overlaps(cx, *c, *other))
                return fail(cx, "usage", "--without %s: %s gives it too; leave that out as well",
                            text, capability_text(cx, *c));
    return true;
}

bool apply_without(struct ctx *cx, struct proposal *p)
{
    const strings *given = &p->options->permit.without;
    capabilities unwanted = {0};
    EACH (text, *given) {
        struct capability c;
        if (!read_capability(cx, &p->prepared, *text, &c) || !leave_out(cx, p, *text, c))
            return false;
        PUSH(cx, unwanted, c);
    }
    for (size_t i = 0; i < unwanted.n; i++)
        if (!check_withheld(cx, p, given->at[i], unwanted.at[i]))
            return false;
    return true;
}
