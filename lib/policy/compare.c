#include "policy/compare.h"

#include "base/text.h"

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

const char *key_path(struct ctx *cx, const struct key *key)
{
    return *key->section ? format(cx, "%s.%s", key->section, key->name) : key->name;
}

unsigned key_value(const struct policy *policy, const struct key *key)
{
    const void *field = (const char *)policy + key->field;
    return key->type == KEY_FLAG ? *(const bool *)field : *(const unsigned *)field;
}

bool key_loosens(const struct key *key, const struct policy *from, const struct policy *to)
{
    if (key->type != KEY_FLAG && key->type != KEY_CHOICE && key->type != KEY_NET)
        return false;
    unsigned before = key_value(from, key), now = key_value(to, key);
    EACH_OF (scale, scales)
        if (streq(scale->name, key->name))
            return scale->ranks[now] > scale->ranks[before];
    return now != before;
}

bool names_cover(const strings *patterns, const char *name)
{
    EACH (pattern, *patterns) {
        size_t length = strcspn(*pattern, "*");
        if ((*pattern)[length] ? !strncmp(*pattern, name, length) : streq(*pattern, name))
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

uint64_t policy_limit(const struct policy *policy, size_t limit)
{
    return policy->limits[limit].set || limit == LIMIT_CORE ? policy->limits[limit].value
                                                            : UINT64_MAX;
}
