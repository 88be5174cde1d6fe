/* The canonical form: keys in the order of the schema, lists sorted and without repeats, defaults
 * left out. */
#include "base/text.h"
#include "policy/requests.h"
#include "policy/schema.h"

#include <sha2.h>
#include <stdlib.h>

/* Returns a key's value as a new item, or NULL for the default. */
typedef cJSON *writer(struct ctx *cx, const struct policy *policy, const struct key *key);
static writer write_section;

static const void *field(const struct policy *policy, const struct key *key)
{
    return (const char *)policy + key->field;
}

/* Adds to a container that is made at its first item, so that an empty one stays NULL. */
static void put(cJSON **container, const char *name, cJSON *item)
{
    if (!*container)
        *container = name ? cJSON_CreateObject() : cJSON_CreateArray();
    json_add(*container, name, item);
}

static void *sorted(struct ctx *cx, const void *items, size_t n, size_t size,
                    int (*order)(const void *, const void *))
{
    void *copy = alloc(cx, n, size);
    if (n)
        qsort(memcpy(copy, items, n * size), n, size, order);
    return copy;
}

#define SORTED(cx, vec, order) sorted(cx, (vec).at, (vec).n, sizeof *(vec).at, order)

static cJSON *string_set(struct ctx *cx, const strings *list)
{
    const char **texts = SORTED(cx, *list, strings_order);
    cJSON *set = NULL;
    for (size_t i = 0; i < list->n; i++)
        if (!i || !streq(texts[i - 1], texts[i]))
            put(&set, NULL, cJSON_CreateString(texts[i]));
    return set;
}

static cJSON *write_flag(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)cx;
    return *(const bool *)field(policy, key) ? cJSON_CreateBool(true) : NULL;
}

static cJSON *write_choice(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)cx;
    unsigned choice = *(const unsigned *)field(policy, key);
    return choice ? cJSON_CreateString(key->choices[choice]) : NULL;
}

static int rule_order(const void *left, const void *right)
{
    const struct path_rule *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    if (order)
        return order;
    return a->match != b->match ? (int)a->match - (int)b->match : a->optional - b->optional;
}

static cJSON *write_paths(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    const struct path_rule *rules = SORTED(cx, policy->rules, rule_order), *last = NULL;
    cJSON *list = NULL;
    for (const struct path_rule *rule = rules; rule < rules + policy->rules.n; rule++) {
        /* Of a required rule and its optional twin, the required one comes first and stays. */
        if (rule->kind != key->field ||
            (last && last->match == rule->match && streq(last->path, rule->path)))
            continue;
        last = rule;
        cJSON *path = cJSON_CreateString(rule->path), *object = NULL;
        if (rule->match != MATCH_TREE || rule->optional)
            put(&object, match_names[rule->match], path);
        if (rule->optional)
            put(&object, "optional", cJSON_CreateBool(true));
        put(&list, NULL, object ? object : path);
    }
    return list;
}

static cJSON *write_home(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)cx, (void)key;
    if (policy->home.kind == HOME_NONE)
        return NULL;
    if (policy->home.kind != HOME_NAMED)
        return cJSON_CreateString(home_words[policy->home.kind]);
    cJSON *object = NULL;
    put(&object, "name", cJSON_CreateString(policy->home.name));
    return object;
}

static cJSON *write_seeds(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)cx, (void)key;
    if (is_plain_launcher)
        return NULL;
    cJSON *seeds = NULL;
    EACH (seed, policy->seeds)
        put(&seeds, seed->name, cJSON_CreateString(seed->value));
    return seeds;
}

static cJSON *write_net(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    return (policy->net.mode == NET_LISTED ? write_section : write_choice)(cx, policy, key);
}

static const char *rule_text(struct ctx *cx, const struct host_entry *entry)
{
    cJSON *object = json_object(cx);
    json_add(object, "host", cJSON_CreateString(entry->text));
    if (entry->methods.n)
        json_add(object, "methods", string_set(cx, &entry->methods));
    if (entry->paths.n)
        json_add(object, "paths", string_set(cx, &entry->paths));
    return json_print(cx, object, false);
}

/* The plain entries come first. The others are sorted by their JSON text. */
static cJSON *host_set(struct ctx *cx, const host_list *list)
{
    strings texts = {0}, rules = {0};
    EACH (entry, *list) {
        if (limits_requests(entry))
            PUSH(cx, rules, rule_text(cx, entry));
        else if (!entry->implied)
            PUSH(cx, texts, entry->text);
    }
    cJSON *set = string_set(cx, &texts);
    const char **in_order = SORTED(cx, rules, strings_order);
    for (size_t i = 0; i < rules.n; i++)
        if (!i || !streq(in_order[i - 1], in_order[i]))
            put(&set, NULL, cJSON_Parse(in_order[i]));
    return set;
}

static cJSON *write_hosts(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    return host_set(cx, field(policy, key));
}

static cJSON *write_credentials(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)key;
    if (is_plain_launcher)
        return NULL;
    cJSON *list = NULL;
    EACH (credential, policy->net.credentials) {
        cJSON *object = NULL;
        put(&object, "env", cJSON_CreateString(credential->env));
        put(&object, "hosts", host_set(cx, &credential->hosts));
        if (credential->optional)
            put(&object, "optional", cJSON_CreateBool(true));
        put(&list, NULL, object);
    }
    return list;
}

static int port_order(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

static cJSON *write_ports(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    const ports *list = field(policy, key);
    const uint16_t *numbers = SORTED(cx, *list, port_order);
    cJSON *set = NULL;
    for (size_t i = 0; i < list->n; i++)
        if (!i || numbers[i - 1] != numbers[i])
            put(&set, NULL, cJSON_CreateNumber(numbers[i]));
    return set;
}

/* Without credentials: the form is shown, and its digest would let a password be guessed. */
static cJSON *write_upstream(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)key;
    const char *url = policy->net.upstream;
    if (!url)
        return NULL;
    const char *at = strrchr(url, '@');
    return cJSON_CreateString(at ? format(cx, "http://%s", at + 1) : url);
}

static cJSON *write_names(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    return string_set(cx, field(policy, key));
}

static const char *escape_slots(struct ctx *cx, const char *text, bool keep_tmp)
{
    char *escaped = alloc(cx, strlen(text) + 1, 2);
    for (char *end = escaped; *text; *end++ = *text++)
        if (after(text, "${") && !(keep_tmp && after(text, TMP_SLOT)))
            *end++ = '$';
    return escaped;
}

/* The parser keeps the variables sorted. */
static cJSON *write_variables(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)key;
    cJSON *set = NULL;
    EACH (variable, policy->env.set) {
        const char *value = variable->value;
        if (policy->bound)
            value = escape_slots(cx, value, strings_have(&policy->env.using_tmp, variable->name));
        put(&set, variable->name, cJSON_CreateString(value));
    }
    return set;
}

static cJSON *write_limits(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)cx, (void)key;
    cJSON *limits = NULL;
    for (size_t i = 0; i < LIMITS; i++)
        if (policy->limits[i].set && (i != LIMIT_CORE || policy->limits[i].value))
            put(&limits, limit_names[i], cJSON_CreateNumber((double)policy->limits[i].value));
    return limits;
}

static int waiver_order(const void *left, const void *right)
{
    const struct waiver *a = left, *b = right;
    int order = strcmp(class_info[a->class].name, class_info[b->class].name);
    if (order)
        return order;
    return strcmp(a->path ? a->path : "", b->path ? b->path : "");
}

static cJSON *write_waivers(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)key;
    const struct waiver *waivers = SORTED(cx, policy->waivers, waiver_order), *last = NULL;
    cJSON *list = NULL;
    for (const struct waiver *waiver = waivers; waiver < waivers + policy->waivers.n; waiver++) {
        /* A waiver of the whole class comes first and covers the rest. */
        if (last && last->class == waiver->class && (!last->path || !waiver_order(last, waiver)))
            continue;
        last = waiver;
        cJSON *class = cJSON_CreateString(class_info[waiver->class].name), *object = NULL;
        if (waiver->path) {
            put(&object, "class", class);
            put(&object, "path", cJSON_CreateString(waiver->path));
        }
        put(&list, NULL, object ? object : class);
    }
    return list;
}

static cJSON *write_accepts(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    (void)key;
    strings names = {0};
    for (size_t i = 0; i < ACCEPTS; i++)
        if (policy->accept[i])
            PUSH(cx, names, accept_names[i]);
    return string_set(cx, &names);
}

static writer *const writers[KEY_TYPES] = {
    [KEY_SECTION] = write_section, [KEY_FLAG] = write_flag,
    [KEY_CHOICE] = write_choice,   [KEY_PATHS] = write_paths,
    [KEY_NET] = write_net,         [KEY_HOSTS] = write_hosts,
    [KEY_PORTS] = write_ports,     [KEY_UPSTREAM] = write_upstream,
    [KEY_NAMES] = write_names,     [KEY_VARIABLES] = write_variables,
    [KEY_LIMITS] = write_limits,   [KEY_WAIVERS] = write_waivers,
    [KEY_ACCEPTS] = write_accepts, [KEY_HOME] = write_home,
    [KEY_SEEDS] = write_seeds,     [KEY_CREDENTIALS] = write_credentials,
};

static cJSON *add_keys(struct ctx *cx, const struct policy *policy, const char *section,
                       cJSON *object)
{
    for (const struct key *key = policy_keys; key->name; key++) {
        writer *write = streq(key->section, section) ? writers[key->type] : NULL;
        cJSON *item = write ? write(cx, policy, key) : NULL;
        if (item)
            put(&object, key->name, item);
    }
    return object;
}

static cJSON *write_section(struct ctx *cx, const struct policy *policy, const struct key *key)
{
    return add_keys(cx, policy, key->name, NULL);
}

cJSON *policy_document(struct ctx *cx)
{
    cJSON *document = json_object(cx);
    json_add(document, "version", cJSON_CreateNumber(1));
    return document;
}

cJSON *policy_canonical(struct ctx *cx, const struct policy *policy)
{
    return add_keys(cx, policy, "", policy_document(cx));
}

const char *digest_text(struct ctx *cx, const char *text)
{
    char hash[SHA256_DIGEST_STRING_LENGTH];
    return format(cx, "sha256:%s", SHA256Data((const uint8_t *)text, strlen(text), hash));
}

const char *policy_digest(struct ctx *cx, const struct policy *policy)
{
    return digest_text(cx, json_print(cx, policy_canonical(cx, policy), false));
}
