/* The keys that are not paths. */
#include "plan/diff.h"

#include "plan/internal.h"
#include "policy/schema.h"
#include "proxy/allow.h"

#include <inttypes.h>

struct comparison {
    struct ctx *cx;
    const struct policy *from, *to;
    differences found;
};

/* How much each value allows, in the order of its enum. Without a row, any change counts. */
static const struct {
    const char *name;
    unsigned ranks[4];
} scales[] = {
    {"base", {0, 1, 2}},        {"tmp", {0, 1}},      {"net", {0, 1, 3, 2}}, {"shm", {0, 1}},
    {"sysv", {0, 1}},           {"pty", {0, 1}},      {"fork", {0, 1}},      {"exec", {1, 2, 0}},
    {"signals", {0, 1}},        {"map_exec", {1, 0}}, {"inherit", {0, 1}},   {"tty", {0, 1}},
    {"die_with_owner", {1, 0}},
};

static void report(struct comparison *c, const char *key, const char *subject)
{
    PUSH(c->cx, c->found, {key, subject, .certain = true});
}

static unsigned setting(const struct policy *policy, const struct key *key)
{
    const void *field = (const char *)policy + key->field;
    return key->type == KEY_FLAG ? *(const bool *)field : *(const unsigned *)field;
}

static void compare_setting(struct comparison *c, const struct key *key)
{
    unsigned from = setting(c->from, key), to = setting(c->to, key);
    bool looser = from != to;
    EACH_OF (scale, scales)
        if (streq(scale->name, key->name))
            looser = scale->ranks[to] > scale->ranks[from];
    if (!looser)
        return;
    const char *word = !key->choices      ? to ? "true" : "false"
                       : key->choices[to] ? key->choices[to]
                                          : "a list";
    report(c, format(c->cx, "%s%s%s", key->section, *key->section ? "." : "", key->name), word);
}

static bool allows_all_of(struct ctx *cx, const struct policy *policy, struct host_entry wanted)
{
    /* No name holds a star, so only a domain can allow this one. */
    if (wanted.kind == HOST_DOMAIN)
        wanted =
            (struct host_entry){HOST_NAME, format(cx, "*.%s", wanted.name), .port = wanted.port};
    EACH (entry, policy->net.allow) {
        struct policy one = {.net.allow = {entry, 1, 1}};
        if (allow_entry(&one, &wanted) &&
            (entry->kind != HOST_ADDRESS || entry->prefix <= wanted.prefix))
            return true;
    }
    return false;
}

static void compare_ports(struct comparison *c, const char *key, const ports *from, const ports *to)
{
    EACH (port, *to) {
        bool had = false;
        EACH (other, *from)
            had |= *other == *port;
        if (!had)
            report(c, key, format(c->cx, "%d", *port));
    }
}

static void compare_network(struct comparison *c)
{
    if (c->from->net.mode == NET_ALL)
        return;
    EACH (entry, c->to->net.allow)
        if (!allows_all_of(c->cx, c->from, *entry))
            report(c, "net.allow", entry->text);
    compare_ports(c, "net.host_ports", &c->from->net.host_ports, &c->to->net.host_ports);
    compare_ports(c, "net.listen", &c->from->net.listen, &c->to->net.listen);
    const char *from = c->from->net.upstream, *to = c->to->net.upstream;
    if (c->to->net.allow.n && !streq(from ? from : "", to ? to : ""))
        PUSH(c->cx, c->found, {"net.upstream", "the way out differs", .certain = false});
}

/* `name` may end in a star itself. */
static bool lists_all_of(const strings *list, const char *name)
{
    EACH (entry, *list) {
        size_t length = strlen(*entry) - 1;
        if ((*entry)[length] == '*' ? !strncmp(name, *entry, length) : streq(name, *entry))
            return true;
    }
    return false;
}

static const char *value_in(const struct policy *policy, const char *name)
{
    EACH (variable, policy->env.set)
        if (streq(variable->name, name))
            return variable->value;
    return NULL;
}

static void compare_environment(struct comparison *c)
{
    const struct policy *from = c->from, *to = c->to;
    EACH (name, to->env.pass)
        if (!lists_all_of(&from->env.pass, *name) && !lists_all_of(&to->env.drop, *name))
            report(c, "env.pass", *name);
    EACH (name, from->env.drop)
        if (!lists_all_of(&to->env.drop, *name))
            PUSH(c->cx, c->found, {"env.drop", *name, .certain = false});
    EACH (variable, to->env.set) {
        const char *before = value_in(from, variable->name);
        if (!before || !streq(before, variable->value))
            PUSH(c->cx, c->found, {"env.set", variable->name, .certain = !before});
    }
    EACH (variable, from->env.set)
        if (!value_in(to, variable->name) && !lists_all_of(&to->env.drop, variable->name) &&
            (to->env.inherit || lists_all_of(&to->env.pass, variable->name)))
            report(c, "env.pass", variable->name);
}

static uint64_t limit_of(const struct policy *policy, size_t limit)
{
    return policy->limits[limit].set || limit == LIMIT_CORE ? policy->limits[limit].value
                                                            : UINT64_MAX;
}

differences diff_loosened(struct ctx *cx, struct diff_side from, struct diff_side to)
{
    struct comparison c = {cx, from.written, to.written, {0}};
    for (const struct key *key = policy_keys; key->name; key++)
        if (key->type == KEY_FLAG || key->type == KEY_CHOICE || key->type == KEY_NET)
            compare_setting(&c, key);
    diff_paths(cx, from, to, &c.found);
    compare_network(&c);
    compare_environment(&c);
    for (size_t i = 0; i < LIMITS; i++)
        if (limit_of(c.to, i) > limit_of(c.from, i))
            report(&c, format(cx, "limits.%s", limit_names[i]),
                   c.to->limits[i].set ? format(cx, "%" PRIu64, limit_of(c.to, i)) : "no limit");
    for (size_t i = 0; i < ACCEPTS; i++)
        if (c.to->accept[i] && !c.from->accept[i])
            report(&c, "accept", accept_names[i]);
    return c.found;
}
