/* Reads one layer into a policy: lists add up, scalars replace. */
#include "base/path.h"
#include "base/plain.h"
#include "base/text.h"
#include "policy/compare.h"
#include "policy/schema.h"
#include "policy/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Fifteen digits are what cJSON both reads and prints exactly. */
#define MAX_LIMIT UINT64_C(999999999999999)

typedef bool reader(struct policy *policy, const struct key *key, const struct value *value);
static reader read_section;

static void *field(struct policy *policy, const struct key *key)
{
    return (char *)policy + key->field;
}

static size_t net_rules(const struct policy *policy)
{
    return policy->net.allow.n + policy->net.upstream_except.n + policy->net.host_ports.n +
           policy->net.listen.n;
}

static bool within_limit(const struct policy *policy, const struct value *value)
{
    size_t rules = policy->rules.n + net_rules(policy) + policy->env.pass.n + policy->env.drop.n +
                   policy->env.set.n + policy->seeds.n + policy->waivers.n;
    return rules <= POLICY_MAX_RULES ||
           reject(value,
                  "more than the limit of %d rules in all layers together; name a folder or a "
                  "domain instead of its members",
                  POLICY_MAX_RULES);
}

static bool only_keys(const struct value *object, const char *const *names, size_t count)
{
    size_t index;
    EACH_VALUE (item, object)
        if (!value_lookup(item, "key", item->json->string, names, count, &index))
            return false;
    return true;
}

static bool read_note(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)policy, (void)key;
    return value_is(value, cJSON_String, "a string");
}

static bool read_flag(struct policy *policy, const struct key *key, const struct value *value)
{
    return value_flag(value, field(policy, key));
}

static bool read_choice(struct policy *policy, const struct key *key, const struct value *value)
{
    size_t count = 0, index;
    while (key->choices[count])
        count++;
    if (!value_name(value, "value", key->choices, count, &index))
        return false;
    *(unsigned *)field(policy, key) = (unsigned)index;
    return true;
}

static bool read_path_object(const struct value *object, struct path_rule *rule)
{
    static const char *const names[] = {"path", "literal", "glob", "optional"};
    if (!only_keys(object, names, COUNT(names)))
        return false;
    int found = 0;
    for (enum match match = 0; match < COUNT(match_names); match++)
        if (cJSON_GetObjectItemCaseSensitive(object->json, match_names[match])) {
            rule->match = match;
            found++;
        }
    if (found != 1)
        return reject(object, "write exactly one of \"path\", \"literal\" and \"glob\"");
    if (rule->match == MATCH_GLOB && rule->kind != RULE_PROTECT && rule->kind != RULE_HIDE)
        return reject(object, "a glob is valid only in fs.protect and fs.hide; name a path");
    const struct value *optional = value_member(object, "optional");
    return (!optional->json || value_flag(optional, &rule->optional)) &&
           value_path(value_member(object, match_names[rule->match]), &rule->path);
}

static bool read_path(struct policy *policy, const struct key *key, const struct value *value)
{
    struct path_rule rule = {.kind = (enum rule_kind)key->field, .origin = value->origin};
    if (!value_is(value, cJSON_String | cJSON_Object, "a path, or {\"path\": PATH}"))
        return false;
    bool valid = cJSON_IsObject(value->json) ? read_path_object(value, &rule)
                                             : value_path(value, &rule.path);
    if (!valid)
        return false;
    PUSH(value->cx, policy->rules, rule);
    return true;
}

static bool read_home_name(struct policy *policy, const struct value *object)
{
    static const char *const members[] = {"name"};
    const struct value *name = value_member(object, "name");
    if (!only_keys(object, members, COUNT(members)) || !value_text(name, &policy->home.name))
        return false;
    policy->home.kind = HOME_NAMED;
    return is_home_name(policy->home.name) ||
           reject(name, "write up to 64 of a-z, 0-9, \".\", \"_\" and \"-\", a letter or digit "
                        "first; none, project, command, true and false are not names");
}

static bool read_home(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)key;
    static const char wanted[] = "false, \"project\", \"command\" or {\"name\": NAME}";
    if (!value_is(value, cJSON_False | cJSON_String | cJSON_Object, wanted))
        return false;
    memset(&policy->home, 0, sizeof policy->home);
    if (cJSON_IsFalse(value->json))
        return true;
    if (cJSON_IsObject(value->json))
        return read_home_name(policy, value);
    for (enum home_kind kind = HOME_PROJECT; kind < HOME_NAMED; kind++)
        if (streq(value->json->valuestring, home_words[kind]))
            policy->home.kind = kind;
    return policy->home.kind != HOME_NONE || reject(value, "unknown value; write %s", wanted);
}

/* Otherwise env.pass, which gave the run a placeholder, would now give it the key. */
static void drop_credentials(struct ctx *cx, struct policy *policy)
{
    EACH (credential, policy->net.credentials) {
        PUSH(cx, policy->env.drop, credential->env);
        PUSH(cx, policy->removed_credentials, credential->env);
    }
}

static bool read_net(struct policy *policy, const struct key *key, const struct value *value)
{
    if (!value_is(value, cJSON_String | cJSON_Object,
                  "\"none\", \"loopback\", \"public\", \"all\" or {\"allow\": [HOST...]}"))
        return false;
    if (cJSON_IsString(value->json)) {
        if (!is_plain_launcher)
            drop_credentials(value->cx, policy);
        memset(&policy->net, 0, sizeof policy->net);
        if (!read_choice(policy, key, value))
            return false;
        policy->net.public = policy->net.mode == NET_LISTED;
        return true;
    }
    /* Lists add up, which would leave the network open; but a list reads as a limit. */
    if (policy->net.mode == NET_ALL)
        return reject(value, "an earlier layer sets \"net\" to \"all\", which allows every host "
                             "already; remove that to allow only the hosts listed, or list none");
    size_t before = net_rules(policy);
    policy->net.mode = NET_LISTED;
    if (!read_section(policy, key, value))
        return false;
    const struct value *allow = value_member(value, "allow");
    if (allow->json && !allow->json->child)
        return reject(allow, "the list is empty; name a host, or set \"net\" to \"none\"");
    if (value_member(value, "public")->json && (policy->net.public || before))
        return true;
    return net_rules(policy) > before || value_member(value, "upstream")->json ||
           reject(value, "the object is empty; list \"allow\", \"host_ports\" or \"listen\", or "
                         "set \"net\" to \"none\"");
}

static bool value_host(const struct value *value, struct host_entry *entry)
{
    const char *text;
    if (!value_text(value, &text))
        return false;
    if (host_entry_parse(value->cx, text, entry))
        return true;
    /* User info or a query may hold a password. */
    const char *shown = strpbrk(text, "@?") ? "" : format(value->cx, "\"%.200s\": ", text);
    return reject(value, "%s%s", shown, value->cx->error.message);
}

static bool has_items(const struct value *list)
{
    return value_is(list, cJSON_Array, "a list in square brackets") &&
           (list->json->child || reject(list, "the list is empty"));
}

static bool is_method(const char *text)
{
    return *text && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")];
}

/* Anything else could match no canonical path, or would mean more to fnmatch. */
static bool is_path_pattern(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at) || strchr("?#[\\", *at))
            return false;
    return *text == '/' && !strstr(text, "//") && !strstr(text, "/./") && !strstr(text, "/../");
}

static bool read_words(const struct value *list, bool (*is_valid)(const char *), const char *wanted,
                       strings *words)
{
    if (!list->json)
        return true;
    if (!has_items(list))
        return false;
    EACH_VALUE (item, list) {
        const char *word;
        if (!value_text(item, &word))
            return false;
        if (!is_valid(word))
            return reject(item, "write %s", wanted);
        PUSH(item->cx, *words, word);
    }
    return true;
}

static bool stop_for_hand_over(struct policy *policy, const struct value *value)
{
    policy->needs_hand_over = true;
    return reject(value, "cage-launch reads this");
}

static bool read_request_rule(const struct value *object, struct host_entry *entry)
{
    static const char *const members[] = {"host", "methods", "paths"};
    return only_keys(object, members, COUNT(members)) &&
           value_host(value_member(object, "host"), entry) &&
           read_words(value_member(object, "methods"), is_method, "a method in capitals, as GET",
                      &entry->methods) &&
           read_words(value_member(object, "paths"), is_path_pattern,
                      "a clean URL path with no query, as /v1/*/files/**", &entry->paths);
}

static bool read_host(struct policy *policy, const struct key *key, const struct value *value)
{
    host_list *list = field(policy, key);
    struct host_entry entry;
    bool has_rules = list == &policy->net.allow && cJSON_IsObject(value->json);
    if (has_rules && is_plain_launcher)
        return stop_for_hand_over(policy, value);
    if (!(has_rules ? read_request_rule(value, &entry) : value_host(value, &entry)))
        return false;
    PUSH(value->cx, *list, entry);
    return true;
}

/* A new one is optional until an entry says otherwise. */
static struct credential *credential_named(struct ctx *cx, credential_list *list, const char *name)
{
    size_t place = 0;
    while (place < list->n && strcmp(list->at[place].env, name) < 0)
        place++;
    if (place < list->n && streq(list->at[place].env, name))
        return &list->at[place];
    PUSH(cx, *list, {0});
    struct credential *added = &list->at[place];
    memmove(added + 1, added, (list->n - 1 - place) * sizeof *added);
    *added = (struct credential){.env = name, .optional = true};
    return added;
}

static bool read_credential(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)key;
    static const char *const members[] = {"env", "hosts", "optional"};
    if (is_plain_launcher)
        return stop_for_hand_over(policy, value);
    if (!value_is(value, cJSON_Object, "{\"env\": NAME, \"hosts\": [HOST...]}") ||
        !only_keys(value, members, COUNT(members)))
        return false;
    const struct value *env = value_member(value, "env"), *hosts = value_member(value, "hosts");
    const struct value *optional = value_member(value, "optional");
    const char *name;
    bool is_optional = false;
    if (!value_text(env, &name) || !has_items(hosts))
        return false;
    if (!*name || strpbrk(name, "=*$ "))
        return reject(env, "write only the name of the variable that holds the key");
    if (optional->json && !value_flag(optional, &is_optional))
        return false;
    struct credential *credential = credential_named(value->cx, &policy->net.credentials, name);
    credential->optional &= is_optional;
    credential->hosts.room = credential->hosts.n; /* a policy_copy may share the list */
    EACH_VALUE (item, hosts) {
        struct host_entry entry;
        const char *text;
        if (!value_text(item, &text))
            return false;
        if (!host_entry_parse(value->cx, text, &entry)) /* not quoted, as it may be the key */
            return reject(item, "%s", value->cx->error.message);
        PUSH(value->cx, credential->hosts, entry);
        entry.implied = true;
        PUSH(value->cx, policy->net.allow, entry);
    }
    return true;
}

static bool read_port(struct policy *policy, const struct key *key, const struct value *value)
{
    ports *list = field(policy, key);
    uint64_t port;
    if (is_plain_launcher)
        return stop_for_hand_over(policy, value);
    if (!value_integer(value, 1, UINT16_MAX, &port))
        return false;
    PUSH(value->cx, *list, (uint16_t)port);
    return true;
}

/* NULL unless the URL is http://[user:password@]host[:port][/]. */
static const char *clean_upstream(struct ctx *cx, const char *url)
{
    static const char scheme[] = "http://";
    if (strncasecmp(url, scheme, strlen(scheme)) != 0)
        return NULL;
    url += strlen(scheme);
    size_t length = strcspn(url, "/?#");
    if (url[length] && !streq(url + length, "/"))
        return NULL;
    const char *authority = substring(cx, url, length), *at = strrchr(authority, '@');
    const char *host = at ? at + 1 : authority;
    for (const char *user = authority; user < host; user++)
        if (!isgraph((unsigned char)*user))
            return NULL;
    struct host_entry proxy;
    if (!host_parse(cx, host, &proxy))
        return NULL;
    return format(cx, "%s%.*s%s", scheme, (int)(host - authority), authority, proxy.text);
}

static bool read_upstream(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)key;
    const char *url;
    if (!value_text(value, &url))
        return false;
    policy->net.upstream = clean_upstream(value->cx, url);
    policy->net.upstream_origin = value->origin;
    return policy->net.upstream ||
           reject(value, "not a proxy's URL; write http://[user:password@]host[:port], with "
                         "special characters in the password as %%XX");
}

static bool check_variable(const struct value *value, const char *name)
{
    return (*name && !strchr(name, '=')) ||
           reject(value, "a variable's name cannot be empty or hold \"=\"; give a value in "
                         "env.set, as {\"NAME\": \"VALUE\"}");
}

static bool read_variable_name(struct policy *policy, const struct key *key,
                               const struct value *value)
{
    strings *list = field(policy, key);
    const char *name;
    if (!value_text(value, &name) || !check_variable(value, name))
        return false;
    const char *star = strchr(name, '*');
    if (star && (star == name || star[1]))
        return reject(value, "a star can only end a longer name, as in \"LC_*\"; env.inherit says "
                             "whether all other variables pass");
    PUSH(value->cx, *list, name);
    return true;
}

static bool check_slots(const struct value *value, const char *text)
{
    for (const char *at = text; *at; at++)
        if (after(at, "${") && (at == text || at[-1] != '$') && !slot_length(at))
            return reject(value, "\"${\" starts no slot here; write ${name} with letters, digits, "
                                 "_ and -, or \"$${\" for a literal \"${\"");
    return true;
}

/* Of pointers into one array: by name, and then by place. */
static int variable_order(const void *left, const void *right)
{
    const struct variable *a = *(struct variable *const *)left,
                          *b = *(struct variable *const *)right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

static variables last_of_each_name(struct ctx *cx, const variables *all)
{
    struct variable **sorted = alloc(cx, all->n, sizeof *sorted);
    for (size_t i = 0; i < all->n; i++)
        sorted[i] = &all->at[i];
    qsort(sorted, all->n, sizeof *sorted, variable_order);
    variables kept = {0};
    for (size_t i = 0; i < all->n; i++)
        if (i + 1 == all->n || !streq(sorted[i]->name, sorted[i + 1]->name))
            PUSH(cx, kept, *sorted[i]);
    return kept;
}

static bool read_variables(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)key;
    variables *set = &policy->env.set;
    if (!value_is(value, cJSON_Object, "an object, as {\"NAME\": \"VALUE\"}"))
        return false;
    EACH_VALUE (item, value) {
        struct variable variable = {.name = format(value->cx, "%s", item->json->string)};
        /* The JSON path of "NAME=VALUE" would show the value. */
        if (!check_variable(value, variable.name) || !value_text(item, &variable.value) ||
            !check_slots(item, variable.value))
            return false;
        PUSH(value->cx, *set, variable);
    }
    *set = last_of_each_name(value->cx, set);
    return within_limit(policy, value);
}

static bool read_seeds(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)key;
    if (is_plain_launcher)
        return stop_for_hand_over(policy, value);
    if (!value_is(value, cJSON_Object, "an object, as {\"~/PATH\": \"TEXT\"}"))
        return false;
    EACH_VALUE (item, value) {
        struct variable seed = {.name = path_clean(value->cx, item->json->string)};
        if (!after(seed.name, "~/") || path_climbs(seed.name))
            return reject(item, "write a file's path that starts with \"~/\" and has no \"..\"");
        if (!value_text(item, &seed.value))
            return false;
        PUSH(value->cx, policy->seeds, seed);
    }
    policy->seeds = last_of_each_name(value->cx, &policy->seeds);
    return within_limit(policy, value);
}

static bool read_limits(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)key;
    if (!value_is(value, cJSON_Object, "an object, as {\"cpu_seconds\": 600}"))
        return false;
    EACH_VALUE (item, value) {
        size_t limit;
        if (!value_lookup(item, "key", item->json->string, limit_names, LIMITS, &limit) ||
            !value_integer(item, 0, MAX_LIMIT, &policy->limits[limit].value))
            return false;
        policy->limits[limit].set = true;
    }
    return true;
}

static bool read_waiver(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)key;
    static const char *const members[] = {"class", "path"};
    const char *names[CLASSES];
    for (size_t i = 0; i < CLASSES; i++)
        names[i] = class_info[i].name;
    bool object = cJSON_IsObject(value->json);
    size_t index;
    if (!value_is(value, cJSON_String | cJSON_Object, "a class, or {\"class\": C, \"path\": P}") ||
        (object && !only_keys(value, members, COUNT(members))) ||
        !value_name(object ? value_member(value, "class") : value, "class", names, CLASSES, &index))
        return false;
    struct waiver waiver = {.class = (enum deny_class)index, .origin = value->origin};
    const struct value *path = value_member(value, "path");
    if (path->json && !class_info[index].by_path)
        return reject(path, "%s can only be waived whole; remove the path", names[index]);
    if (path->json && !value_path(path, &waiver.path))
        return false;
    PUSH(value->cx, policy->waivers, waiver);
    return true;
}

static bool read_accept(struct policy *policy, const struct key *key, const struct value *value)
{
    (void)key;
    size_t index;
    if (!value_name(value, "name", accept_names, ACCEPTS, &index))
        return false;
    policy->accept[index] = true;
    return true;
}

static const struct {
    reader *read;
    bool list; /* whether `read` takes each item of a list */
} readers[KEY_TYPES] = {
    [KEY_NOTE] = {read_note, false},           [KEY_SECTION] = {read_section, false},
    [KEY_FLAG] = {read_flag, false},           [KEY_CHOICE] = {read_choice, false},
    [KEY_PATHS] = {read_path, true},           [KEY_NET] = {read_net, false},
    [KEY_HOSTS] = {read_host, true},           [KEY_PORTS] = {read_port, true},
    [KEY_UPSTREAM] = {read_upstream, false},   [KEY_NAMES] = {read_variable_name, true},
    [KEY_VARIABLES] = {read_variables, false}, [KEY_LIMITS] = {read_limits, false},
    [KEY_WAIVERS] = {read_waiver, true},       [KEY_ACCEPTS] = {read_accept, true},
    [KEY_HOME] = {read_home, false},           [KEY_CREDENTIALS] = {read_credential, true},
    [KEY_SEEDS] = {read_seeds, false},
};

static bool read_key(struct policy *policy, const struct key *key, const struct value *value)
{
    reader *read = readers[key->type].read;
    if (!readers[key->type].list)
        return !read || read(policy, key, value);
    if (!value_is(value, cJSON_Array, "a list in square brackets"))
        return false;
    EACH_VALUE (item, value)
        if (!read(policy, key, item) || !within_limit(policy, item))
            return false;
    return true;
}

static const struct key *find_key(const char *section, const struct value *value)
{
    const char *name = value->json->string;
    const struct key *elsewhere = NULL;
    for (const struct key *key = policy_keys; key->name; key++) {
        if (streq(key->name, name) && streq(key->section, section))
            return key;
        if (streq(key->name, name) && !elsewhere)
            elsewhere = key;
    }
    if (elsewhere) {
        value_error(value,
                    format(value->cx, "unknown key here; move it %s%s",
                           *elsewhere->section ? "into " : "to the top level", elsewhere->section));
        return NULL;
    }
    strings names = {0};
    size_t index;
    for (const struct key *key = policy_keys; key->name; key++)
        if (streq(key->section, section))
            PUSH(value->cx, names, key->name);
    (void)value_lookup(value, "key", name, names.at, names.n, &index);
    return NULL;
}

static bool read_section(struct policy *policy, const struct key *section,
                         const struct value *value)
{
    if (!value_is(value, cJSON_Object, "an object in braces"))
        return false;
    EACH_VALUE (item, value) {
        const struct key *key = find_key(section->name, item);
        if (!key || !read_key(policy, key, item))
            return false;
    }
    return true;
}

bool policy_extend(struct ctx *cx, struct policy *policy, const char *name,
                   struct extender *extender)
{
    if (!strchr(name, '/'))
        return policy_add_preset(cx, policy, name);
    if (!extender)
        return fail(cx, "bad-policy", "this layer can extend only presets");
    return extender->add(cx, extender, name);
}

static bool read_extended(struct policy *policy, const struct value *value,
                          struct extender *extender)
{
    const char *name;
    if (!value_text(value, &name))
        return false;
    return policy_extend(value->cx, policy, name, extender) ||
           reject(value, "%s", value->cx->error.message);
}

static bool read_extends(struct policy *policy, const struct value *value,
                         struct extender *extender)
{
    if (!value->json)
        return true;
    if (!value_is(value, cJSON_String | cJSON_Array,
                  "a preset's name, a file's path or a list of them"))
        return false;
    if (cJSON_IsString(value->json))
        return read_extended(policy, value, extender);
    EACH_VALUE (item, value)
        if (!read_extended(policy, item, extender))
            return false;
    return true;
}

bool read_layer(struct ctx *cx, struct policy *policy, enum origin_kind kind, const char *layer,
                const cJSON *document, struct extender *extender)
{
    const struct value *top =
        &(struct value){.cx = cx, .json = document, .origin = {format(cx, "%s", layer), "", kind}};
    if (!value_is(top, cJSON_Object, "an object, as {\"version\": 1, ...}"))
        return false;
    /* Another version may have other keys, but a missing one may only be misspelt. */
    const struct value *version = value_member(top, "version");
    if (cJSON_IsNumber(version->json) && version->json->valuedouble != 1)
        return reject(version, "this program reads only version 1; write \"version\": 1");
    return read_extends(policy, value_member(top, "extends"), extender) &&
           read_section(policy, &(struct key){.name = ""}, top) &&
           value_is(version, cJSON_Number, "\"version\": 1");
}

bool policy_add_json(struct ctx *cx, struct policy *policy, const char *layer,
                     const cJSON *document)
{
    return read_layer(cx, policy, ORIGIN_USER, layer, document, NULL);
}

bool policy_add_text(struct ctx *cx, struct policy *policy, const char *layer, const char *bytes,
                     size_t length)
{
    return policy_add_file(cx, policy, layer, bytes, length, NULL);
}

bool policy_add_file(struct ctx *cx, struct policy *policy, const char *layer, const char *bytes,
                     size_t length, struct extender *extender)
{
    if (length > POLICY_MAX_BYTES)
        return fail(cx, "bad-policy",
                    "%s: larger than the limit of 1 MiB; name folders instead of their files",
                    layer);
    const cJSON *document = json_parse(cx, "bad-policy", layer, bytes, length);
    return document && read_layer(cx, policy, ORIGIN_USER, layer, document, extender);
}
