#include "permit/capabilities.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/compare.h"
#include "policy/requests.h"
#include "rules/rights.h"

#include <stdlib.h>

const struct capability_info capability_info[] = {
    [CAN_READ] = {"filesystem", "read", VALUE_PATH, "read"},
    [CAN_WRITE] = {"filesystem", "write", VALUE_PATH, "change, create and delete"},
    [CAN_EXECUTE] = {"filesystem", "map-executable", VALUE_PATH, "run programs from there"},
    [CAN_USE_SOCKET] = {"network", "unix-socket", VALUE_PATH, "talk to the service behind it"},
    [CANNOT_WRITE] = {"filesystem", "deny-write", VALUE_PATH, "kept read-only"},
    [CANNOT_TOUCH] = {"filesystem", "deny", VALUE_PATH, "kept out of reach"},
    [CAN_REACH_ALL] = {"network", "all", VALUE_NONE, "the whole network, this machine included"},
    [CAN_USE_LOOPBACK] = {"network", "loopback", VALUE_NONE, "connect to its own servers"},
    [CAN_REACH_PUBLIC] = {"network", "public", VALUE_NONE, "connect to any public host"},
    [CAN_REACH_HOST] = {"network", "host", VALUE_HOST, "connect"},
    [CAN_REACH_PORT] = {"network", "host-port", VALUE_PORT, "connect to a server on this machine"},
    [CAN_LISTEN] = {"network", "listen", VALUE_PORT, "accept connections from this machine"},
    [CAN_FORK] = {NULL, "child_processes", VALUE_NONE, "start other processes"},
    [CAN_USE_HOME] = {"filesystem", "home", VALUE_HOME,
                      "read and change all that other runs keep there, logins too"},
};

static const char *const prefixes[] = {
    [MATCH_TREE] = "", [MATCH_LITERAL] = "literal:", [MATCH_GLOB] = "glob:"};

struct capability capability_of_rule(struct ctx *cx, const struct path_rule *rule,
                                     struct resolver *r)
{
    /* Where these lead differs from one process to the next. */
    const char *path = rule->path;
    bool as_written = rule->match == MATCH_GLOB || path_within(path, "/proc") ||
                      after(path, "/dev/std") || path_within(path, "/dev/fd");
    const char *real = as_written ? path : resolve_with(r, path).path;
    return (struct capability){
        (enum capability_kind)rule->kind,
        format(cx, "%s%s", prefixes[rule->match], path_within(real, "/proc") ? path : real)};
}

struct path_rule capability_rule(struct capability c)
{
    struct path_rule rule = {(enum rule_kind)c.kind, .optional = true,
                             .origin = {"approval", capability_info[c.kind].name, ORIGIN_USER}};
    for (enum match match = 0; match < COUNT(prefixes); match++)
        if (after(c.value, prefixes[match]))
            rule.match = match;
    rule.path = c.value + strlen(prefixes[rule.match]);
    return rule;
}

bool rule_implies(const struct policy *policy, enum rule_kind rule, enum capability_kind kind)
{
    if (kind == (enum capability_kind)rule)
        return true;
    /* A request does not list the sockets of a writable tree apart. */
    if (rule_denies(rule) || kind == CAN_USE_SOCKET)
        return false;
    return rule_rights(policy, rule) & rule_purpose((enum rule_kind)kind);
}

static int capability_order(const void *left, const void *right)
{
    const struct capability *a = left, *b = right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->value, b->value);
}

void capabilities_sort(capabilities *list)
{
    if (!list->n)
        return;
    qsort(list->at, list->n, sizeof *list->at, capability_order);
    size_t kept = 0;
    EACH (c, *list)
        if (!kept || capability_order(&list->at[kept - 1], c))
            list->at[kept++] = *c;
    list->n = kept;
}

static void add(struct ctx *cx, capabilities *list, enum capability_kind kind, const char *value)
{
    PUSH(cx, *list, {kind, value});
}

static const char *home_value(struct ctx *cx, const struct policy *bound, const struct view *view)
{
    if (bound->home.kind != HOME_PROJECT)
        return policy_home_word(bound);
    return concatenated(cx, "project:", real_path(cx, view, policy_project(bound)));
}

capabilities capabilities_of(struct ctx *cx, const struct policy *bound, const struct view *view)
{
    capabilities all = {0};
    struct resolver r = resolver(cx, view);
    EACH (rule, bound->rules) {
        const char *path = capability_of_rule(cx, rule, &r).value;
        for (enum capability_kind kind = 0; kind <= CANNOT_TOUCH; kind++)
            if (rule_implies(bound, rule->kind, kind))
                add(cx, &all, kind, path);
    }
    if (bound->net.mode != NET_NONE)
        add(cx, &all, bound->net.mode == NET_ALL ? CAN_REACH_ALL : CAN_USE_LOOPBACK, "");
    if (bound->net.public)
        add(cx, &all, CAN_REACH_PUBLIC, "");
    EACH (host, bound->net.allow)
        add(cx, &all, CAN_REACH_HOST, host->text);
    EACH (port, bound->net.host_ports)
        add(cx, &all, CAN_REACH_PORT, format(cx, "%u", *port));
    EACH (port, bound->net.listen)
        add(cx, &all, CAN_LISTEN, format(cx, "%u", *port));
    if (bound->fork)
        add(cx, &all, CAN_FORK, "");
    if (bound->home.kind != HOME_NONE)
        add(cx, &all, CAN_USE_HOME, home_value(cx, bound, view));
    capabilities_sort(&all);
    return all;
}

bool capability_valid(struct ctx *cx, struct capability c)
{
    struct host_entry host;
    long long port;
    switch (capability_info[c.kind].value) {
    case VALUE_PATH:
        return *capability_rule(c).path == '/' && (is_denial(c) || !after(c.value, "glob:"));
    case VALUE_HOST:
        return host_entry_parse(cx, c.value, &host);
    case VALUE_PORT:
        return parse_number(c.value, 1, UINT16_MAX, &port);
    case VALUE_HOME:
        return after(c.value, "project:/") || streq(c.value, home_words[HOME_COMMAND]) ||
               is_home_name(c.value);
    default:
        return !*c.value;
    }
}

/* A range covers only itself: one address that is named may be allowed more than its range is. */
static bool entry_covers(const struct host_entry *wide, const struct host_entry *narrow)
{
    return wide->prefix == narrow->prefix && host_entry_covers(wide, narrow);
}

static bool host_covers(const char *wide_text, const char *narrow_text)
{
    CTX(cx);
    struct host_entry wide, narrow;
    return host_entry_parse(&cx, wide_text, &wide) && host_entry_parse(&cx, narrow_text, &narrow) &&
           entry_covers(&wide, &narrow);
}

static bool is_public(const char *text)
{
    CTX(cx);
    struct host_entry host;
    return host_entry_parse(&cx, text, &host) && is_public_host(&host);
}

bool capability_covers(struct capability wide, struct capability narrow)
{
    if (wide.kind == CAN_REACH_PUBLIC && narrow.kind == CAN_REACH_HOST)
        return is_public(narrow.value);
    if (wide.kind != narrow.kind)
        return wide.kind == CAN_REACH_ALL && is_ip_network(narrow);
    if (streq(wide.value, narrow.value))
        return true;
    if (wide.kind == CAN_REACH_HOST)
        return host_covers(wide.value, narrow.value);
    if (capability_info[wide.kind].value != VALUE_PATH)
        return false;
    struct path_rule outer = capability_rule(wide), inner = capability_rule(narrow);
    return path_rule_covers(&outer, &inner);
}

bool capabilities_have(const capabilities *sorted, struct capability c)
{
    return sorted->n && bsearch(&c, sorted->at, sorted->n, sizeof c, capability_order);
}

bool capabilities_cover(const capabilities *list, struct capability c)
{
    /* Nearly always the list is sorted and has `c` itself. */
    if (capabilities_have(list, c))
        return true;
    EACH (wide, *list)
        if (capability_covers(*wide, c))
            return true;
    return false;
}

/* A list that is asked many times, so its hosts are parsed once and the rest is sorted. */
struct coverage {
    const capabilities *all;
    host_list hosts;
    capabilities others;
};

static struct coverage coverage_of(struct ctx *cx, const capabilities *list)
{
    struct coverage coverage = {.all = list};
    EACH (c, *list) {
        struct host_entry host;
        if (c->kind == CAN_REACH_HOST && host_entry_parse(cx, c->value, &host))
            PUSH(cx, coverage.hosts, host);
        else
            PUSH(cx, coverage.others, *c);
    }
    capabilities_sort(&coverage.others);
    return coverage;
}

/* Only a path itself and the trees above it can cover it, so those are looked up. */
static bool is_path_covered(const capabilities *sorted, struct capability c)
{
    CTX(cx);
    const char *path = capability_rule(c).path;
    for (size_t length = strlen(path); length; length--) {
        if (length > 1 && path[length] && path[length] != '/')
            continue;
        struct capability tree = {c.kind, substring(&cx, path, length)};
        if (capabilities_have(sorted, tree) && capability_covers(tree, c))
            return true;
    }
    return capabilities_have(sorted, c);
}

static bool is_covered(struct ctx *cx, const struct coverage *coverage, struct capability c)
{
    if (capabilities_have(coverage->all, c))
        return true;
    if (capability_info[c.kind].value == VALUE_PATH)
        return is_path_covered(&coverage->others, c);
    struct host_entry host;
    if (c.kind == CAN_REACH_HOST && host_entry_parse(cx, c.value, &host))
        EACH (wide, coverage->hosts)
            if (entry_covers(wide, &host))
                return true;
    return capabilities_cover(&coverage->others, c);
}

capabilities capabilities_meet(struct ctx *cx, const capabilities *a, const capabilities *b)
{
    struct coverage of_a = coverage_of(cx, a), of_b = coverage_of(cx, b);
    capabilities both = {0};
    EACH (c, *a)
        if (is_denial(*c) || is_covered(cx, &of_b, *c))
            PUSH(cx, both, *c);
    EACH (c, *b)
        if (is_denial(*c) || (is_covered(cx, &of_a, *c) && !capabilities_cover(&both, *c)))
            PUSH(cx, both, *c);
    capabilities_sort(&both);
    return both;
}

capabilities capabilities_beyond(struct ctx *cx, const capabilities *list,
                                 const capabilities *known)
{
    struct coverage coverage = coverage_of(cx, known);
    capabilities rest = {0};
    EACH (c, *list)
        if (!is_covered(cx, &coverage, *c))
            PUSH(cx, rest, *c);
    return rest;
}

const char *capability_text(struct ctx *cx, struct capability c)
{
    return format(cx, "%s%s%s", capability_info[c.kind].name, *c.value ? "=" : "", c.value);
}

void capabilities_write(struct ctx *cx, cJSON *object, const capabilities *list)
{
    json_add(object, "filesystem", cJSON_CreateObject());
    json_add(object, "network", cJSON_CreateObject());
    EACH (c, *list) {
        const struct capability_info *info = &capability_info[c->kind];
        if (!info->section)
            continue;
        cJSON *section = cJSON_GetObjectItemCaseSensitive(object, info->section);
        cJSON *item = cJSON_GetObjectItemCaseSensitive(section, info->name);
        if (!item) {
            item = *c->value ? cJSON_CreateArray() : cJSON_CreateTrue();
            json_add(section, info->name, item);
        }
        if (*c->value)
            json_add_text(cx, item, NULL, reversible(cx, c->value));
    }
    json_add(object, capability_info[CAN_FORK].name,
             cJSON_CreateBool(capabilities_cover(list, (struct capability){CAN_FORK, ""})));
}

static bool read_kind(struct ctx *cx, const cJSON *item, enum capability_kind kind,
                      capabilities *list)
{
    if (capability_info[kind].value == VALUE_NONE) {
        if (cJSON_IsTrue(item))
            add(cx, list, kind, "");
        return cJSON_IsBool(item);
    }
    for (const cJSON *text = item->child; text; text = text->next) {
        const char *value = cJSON_IsString(text) ? reversed(cx, text->valuestring) : NULL;
        if (!value || !capability_valid(cx, (struct capability){kind, value}))
            return false;
        add(cx, list, kind, value);
    }
    return cJSON_IsArray(item);
}

bool capabilities_read(struct ctx *cx, const cJSON *object, capabilities *list)
{
    const cJSON *files = cJSON_GetObjectItemCaseSensitive(object, "filesystem");
    const cJSON *network = cJSON_GetObjectItemCaseSensitive(object, "network");
    if (!cJSON_IsObject(files) || !cJSON_IsObject(network) || cJSON_GetArraySize(object) != 3)
        return false;
    int known = 0;
    for (enum capability_kind kind = 0; kind < CAPABILITY_KINDS; kind++) {
        const struct capability_info *info = &capability_info[kind];
        const cJSON *section = object;
        if (info->section)
            section = cJSON_GetObjectItemCaseSensitive(object, info->section);
        const cJSON *item = cJSON_GetObjectItemCaseSensitive(section, info->name);
        if (!item)
            continue;
        if (!read_kind(cx, item, kind, list))
            return false;
        known++;
    }
    /* A key that we do not know could be a denial. The one outside both is child_processes. */
    return known == cJSON_GetArraySize(files) + cJSON_GetArraySize(network) + 1;
}
