#include "policy/compare.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/requests.h"

#include <inttypes.h>

#define FIELD(name) offsetof(struct policy, name)

/* How much each value allows, in the order of its enum. Without a row, any change counts. */
static const struct {
    size_t field;
    unsigned ranks[4];
} scales[] = {
    {FIELD(base), {0, 1, 2}},        {FIELD(tmp), {0, 1}},
    {FIELD(net.mode), {0, 1, 3, 2}}, {FIELD(shm), {0, 1}},
    {FIELD(sysv), {0, 1}},           {FIELD(pty), {0, 1}},
    {FIELD(fork), {0, 1}},           {FIELD(exec), {1, 2, 0}},
    {FIELD(signals), {0, 1}},        {FIELD(map_exec), {1, 0}},
    {FIELD(env.inherit), {0, 1}},    {FIELD(tty), {0, 1}},
    {FIELD(die_with_owner), {1, 0}}, {FIELD(undo), {1, 0}},
    {FIELD(downloads), {0, 1}},      {FIELD(net.public), {0, 1}},
};

const char *const grant_barriers[] = {"/proc", "/dev", "/dev/shm", "/dev/pts"};

const char *key_path(struct ctx *cx, const struct key *key)
{
    return *key->section ? format(cx, "%s.%s", key->section, key->name) : key->name;
}

unsigned key_value(const struct policy *policy, const struct key *key)
{
    const void *field = (const char *)policy + key->field;
    return key->type == KEY_FLAG ? *(const bool *)field : *(const unsigned *)field;
}

bool names_cover(const strings *patterns, const char *name)
{
    EACH (pattern, *patterns) {
        size_t length = strcspn(*pattern, "*");
        bool is_prefix = (*pattern)[length] == '*';
        if (is_prefix && strncmp(*pattern, name, length) == 0)
            return true;
        if (streq(*pattern, name))
            return true;
    }
    return false;
}

const char *policy_variable(const struct policy *policy, const char *name)
{
    EACH (variable, policy->env.set)
        if (streq(variable->name, name))
            return variable->value;
    return NULL;
}

bool path_climbs(const char *path)
{
    return strstr(path, "/../") || streq(path_name(path), "..");
}

bool path_surely_within(const char *path, const char *tree)
{
    const char *rest = after(path, tree);
    if (!rest)
        return false;
    if (!*rest)
        return true;
    return (*rest == '/' || streq(tree, "/")) && !path_climbs(path);
}

bool crosses_barrier(const char *tree, const char *path, const char *barrier)
{
    return path_surely_within(path, barrier) && !path_surely_within(tree, barrier);
}

bool path_rule_covers(const struct path_rule *wide, const struct path_rule *narrow)
{
    if (rule_denies(wide->kind) != rule_denies(narrow->kind))
        return false;
    if (wide->match != MATCH_TREE)
        return wide->match == narrow->match && streq(wide->path, narrow->path);
    /* In a pattern, these characters of the tree's name would mean something else. */
    if (narrow->match == MATCH_GLOB && strpbrk(wide->path, "*?[\\"))
        return false;
    if (!path_surely_within(narrow->path, wide->path))
        return false;
    if (rule_denies(wide->kind))
        return true;
    EACH_OF (barrier, grant_barriers)
        if (crosses_barrier(wide->path, narrow->path, *barrier))
            return false;
    return true;
}

bool policy_waives(const struct policy *policy, const struct waiver *wanted)
{
    EACH (waiver, policy->waivers) {
        if (waiver->class != wanted->class)
            continue;
        if (!waiver->path)
            return true;
        if (wanted->path && path_surely_within(wanted->path, waiver->path))
            return true;
    }
    return false;
}

static bool value_loosens(size_t field, unsigned before, unsigned now)
{
    EACH_OF (scale, scales)
        if (scale->field == field)
            return scale->ranks[now] > scale->ranks[before];
    return now != before;
}

bool exec_loosens(const struct policy *from, const struct policy *to)
{
    return value_loosens(FIELD(exec), from->exec, to->exec);
}

static bool exceptions_cover(const struct policy *wide, const struct policy *narrow)
{
    EACH (entry, narrow->net.upstream_except)
        if (!bypasses_upstream(wide, entry))
            return false;
    return true;
}

bool same_upstream(const struct policy *a, const struct policy *b)
{
    if (!a->net.upstream || !b->net.upstream)
        return a->net.upstream == b->net.upstream;
    return streq(a->net.upstream, b->net.upstream) && exceptions_cover(a, b) &&
           exceptions_cover(b, a);
}

struct comparison {
    struct ctx *cx;
    const struct policy *from, *to;
    loosenings found;
};

static void report(struct comparison *c, enum loosening_kind kind, const char *key,
                   const char *subject, bool certain)
{
    PUSH(c->cx, c->found, {kind, key, subject, certain, NULL});
}

static const char *value_words(const struct key *key, unsigned value)
{
    if (key->type == KEY_FLAG)
        return value ? "true" : "false";
    return key->type == KEY_NET && value == NET_LISTED ? "a list" : key->choices[value];
}

static void compare_choices(struct comparison *c)
{
    for (const struct key *key = policy_keys; key->name; key++) {
        if (key->type != KEY_FLAG && key->type != KEY_CHOICE && key->type != KEY_NET)
            continue;
        if (key->field == FIELD(net.public) && c->from->net.mode == NET_ALL)
            continue;
        unsigned now = key_value(c->to, key);
        if (value_loosens(key->field, key_value(c->from, key), now))
            PUSH(c->cx, c->found,
                 {LOOSER_CHOICE, key_path(c->cx, key), value_words(key, now), true, key});
    }
}

/* No home covers another: each holds what other runs have left there. */
static void compare_home(struct comparison *c)
{
    const char *home = policy_home_word(c->to);
    if (c->to->home.kind != HOME_NONE && !streq(home, policy_home_word(c->from)))
        report(c, LOOSER_HOME, "fs.home", home, true);
}

static bool has_seed(const struct policy *policy, const struct variable *wanted)
{
    EACH (seed, policy->seeds)
        if (streq(seed->name, wanted->name))
            return streq(seed->value, wanted->value);
    return false;
}

/* A file of settings can steer the command, as a variable can. */
static void compare_seeds(struct comparison *c)
{
    EACH (seed, c->to->seeds)
        if (!has_seed(c->from, seed))
            report(c, LOOSER_SEED, "fs.seed", seed->name, false);
}

static void compare_ports(struct comparison *c, const char *key, const ports *from, const ports *to)
{
    EACH (port, *to)
        if (!ports_have(from, *port))
            report(c, LOOSER_DESTINATION, key, format(c->cx, "%d", *port), true);
}

/* An empty list stands for all. */
static bool words_cover(const strings *wide, const strings *narrow)
{
    EACH (word, *narrow)
        if (wide->n && !strings_have(wide, *word))
            return false;
    return !wide->n || narrow->n;
}

static bool rules_cover(const host_list *rules, const struct host_entry *rule)
{
    EACH (wide, *rules)
        if (words_cover(&wide->methods, &rule->methods) && words_cover(&wide->paths, &rule->paths))
            return true;
    return false;
}

/* "public" may stand for a part of a range. */
static bool may_reach(const struct policy *policy, const struct host_entry *host)
{
    if (policy->net.mode == NET_ALL || policy_reaches(policy, host))
        return true;
    return policy->net.public && host->kind == HOST_ADDRESS && host->prefix < 128;
}

/* Patterns are compared as text, so a rule that differs may or may not allow more. */
static void compare_requests_to(struct comparison *c, const struct host_entry *host)
{
    if (!may_reach(c->to, host) || !may_reach(c->from, host))
        return;
    host_list before = request_rules(c->cx, c->from, host), now = request_rules(c->cx, c->to, host);
    if (!before.n)
        return;
    if (!now.n)
        report(c, LOOSER_REQUESTS, "net.allow", format(c->cx, "%s (any request)", host->text),
               true);
    EACH (rule, now) {
        struct host_entry here = *rule;
        here.text = host->text;
        if (!rules_cover(&before, rule))
            report(c, LOOSER_REQUESTS, "net.allow", entry_words(c->cx, &here), !rule->paths.n);
    }
}

/* The ports on which a host can have rules of its own. Port 0 stands for all others. */
static ports ports_named_for(struct comparison *c, const struct host_entry *host)
{
    const host_list *const lists[] = {&c->from->net.allow, &c->to->net.allow,
                                      &c->from->net.as_asked, &c->to->net.as_asked};
    ports named = {0};
    EACH_OF (list, lists)
        EACH (entry, **list)
            if (host_covers_ignoring_port(entry, host) && !ports_have(&named, entry->port))
                PUSH(c->cx, named, entry->port);
    if (!ports_have(&named, 0))
        PUSH(c->cx, named, 0);
    return named;
}

/* A wider entry's port can lift the rule on a narrower one's host. */
static void compare_requests(struct comparison *c)
{
    if (!policy_limits_requests(c->from))
        return;
    const host_list *const lists[] = {&c->from->net.allow, &c->to->net.allow};
    strings seen = {0};
    EACH_OF (list, lists)
        EACH (entry, **list) {
            if (!strings_add_once(c->cx, &seen, host_on_port(c->cx, *entry, 0).text))
                continue;
            ports named = ports_named_for(c, entry);
            EACH (port, named) {
                struct host_entry target = host_on_port(c->cx, *entry, *port);
                compare_requests_to(c, &target);
            }
        }
}

static const struct credential *find_credential(const struct policy *policy, const char *name)
{
    EACH (credential, policy->net.credentials)
        if (streq(credential->env, name))
            return credential;
    return NULL;
}

static bool takes_callers_value(const struct policy *policy, const char *name)
{
    if (policy_variable(policy, name) || find_credential(policy, name))
        return false;
    if (names_cover(&policy->env.drop, name))
        return false;
    return policy->env.inherit || names_cover(&policy->env.pass, name);
}

static void compare_credentials(struct comparison *c)
{
    EACH (credential, c->to->net.credentials) {
        const char *name = credential->env;
        const struct credential *before = find_credential(c->from, name);
        if (names_cover(&c->from->env.pass, name) && takes_callers_value(c->from, name))
            continue;
        EACH (host, credential->hosts)
            if (!before || !credential_reaches(before, host))
                report(c, LOOSER_CREDENTIAL, "net.credentials",
                       format(c->cx, "%s=%s", name, host->text), true);
    }
    EACH (credential, c->from->net.credentials)
        if (takes_callers_value(c->to, credential->env))
            report(c, LOOSER_UNSET, "env.pass", credential->env, true);
}

static void compare_network(struct comparison *c)
{
    const struct policy *from = c->from, *to = c->to;
    if (from->net.mode == NET_ALL)
        return;
    EACH (entry, to->net.allow)
        if (!policy_reaches(from, entry))
            report(c, LOOSER_DESTINATION, "net.allow", entry->text, true);
    compare_ports(c, "net.host_ports", &from->net.host_ports, &to->net.host_ports);
    compare_ports(c, "net.listen", &from->net.listen, &to->net.listen);
    if (policy_allows_hosts(to) && !same_upstream(from, to))
        report(c, LOOSER_UPSTREAM, "net.upstream", "the way out differs", false);
}

static void compare_environment(struct comparison *c)
{
    const struct policy *from = c->from, *to = c->to;
    EACH (name, to->env.pass)
        if (!names_cover(&from->env.pass, *name) && !names_cover(&to->env.drop, *name) &&
            !find_credential(to, *name))
            report(c, LOOSER_PASS, "env.pass", *name, true);
    EACH (name, from->env.drop)
        if (!names_cover(&to->env.drop, *name))
            report(c, LOOSER_DROP, "env.drop", *name, false);
    EACH (variable, to->env.set) {
        const char *before = policy_variable(from, variable->name);
        if (!before)
            report(c, LOOSER_SET, "env.set", variable->name, true);
        else if (!streq(before, variable->value))
            report(c, LOOSER_SET, "env.set", variable->name, false);
    }
    EACH (variable, from->env.set)
        if (takes_callers_value(to, variable->name))
            report(c, LOOSER_UNSET, "env.pass", variable->name, true);
}

/* Core dumps are off unless a policy allows them. Nothing else is limited unless it says so. */
static uint64_t limit_of(const struct policy *policy, size_t limit)
{
    if (policy->limits[limit].set || limit == LIMIT_CORE)
        return policy->limits[limit].value;
    return UINT64_MAX;
}

static void compare_limits(struct comparison *c)
{
    for (size_t i = 0; i < LIMITS; i++) {
        uint64_t now = limit_of(c->to, i);
        if (now <= limit_of(c->from, i))
            continue;
        const char *words = c->to->limits[i].set ? format(c->cx, "%" PRIu64, now) : "no limit";
        report(c, LOOSER_LIMIT, format(c->cx, "limits.%s", limit_names[i]), words, true);
    }
}

loosenings policy_loosenings(struct ctx *cx, const struct policy *from, const struct policy *to)
{
    struct comparison c = {cx, from, to, {0}};
    compare_choices(&c);
    compare_home(&c);
    compare_seeds(&c);
    compare_network(&c);
    compare_requests(&c);
    compare_credentials(&c);
    compare_environment(&c);
    compare_limits(&c);
    for (size_t i = 0; i < ACCEPTS; i++)
        if (to->accept[i] && !from->accept[i])
            report(&c, LOOSER_ACCEPT, "accept", accept_names[i], true);
    return c.found;
}
