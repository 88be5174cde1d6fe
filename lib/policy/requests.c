#include "policy/requests.h"

#include "base/text.h"
#include "policy/allow.h"

#include <fnmatch.h>

static bool list_covers(const host_list *list, const struct host_entry *target)
{
    EACH (entry, *list)
        if (host_entry_covers(entry, target))
            return true;
    return false;
}

bool credential_reaches(const struct credential *credential, const struct host_entry *target)
{
    return list_covers(&credential->hosts, target);
}

bool bypasses_upstream(const struct policy *policy, const struct host_entry *target)
{
    return list_covers(&policy->net.upstream_except, target);
}

bool is_public_host(const struct host_entry *target)
{
    if (target->kind != HOST_ADDRESS)
        return !host_is_localhost(target);
    return target->prefix == 128 && !address_class(target->address);
}

bool policy_reaches(const struct policy *policy, const struct host_entry *target)
{
    return allow_entry(policy, target) || (policy->net.public && is_public_host(target));
}

bool policy_limits_requests(const struct policy *policy)
{
    EACH (entry, *request_entries(policy))
        if (limits_requests(entry))
            return true;
    return false;
}

bool policy_opens_any(const struct policy *policy)
{
    return policy->net.credentials.n || policy_limits_requests(policy);
}

const struct host_entry *plain_entry(const struct policy *policy, const struct host_entry *target)
{
    EACH (entry, *request_entries(policy))
        if (!entry->implied && !limits_requests(entry) && host_entry_covers(entry, target))
            return entry;
    return NULL;
}

host_list request_rules(struct ctx *cx, const struct policy *policy,
                        const struct host_entry *target)
{
    host_list of_port = {0}, of_host = {0};
    if (plain_entry(policy, target))
        return of_port;
    EACH (entry, *request_entries(policy)) {
        if (!limits_requests(entry) || !host_covers_ignoring_port(entry, target))
            continue;
        PUSH(cx, of_host, *entry);
        if (host_entry_covers(entry, target))
            PUSH(cx, of_port, *entry);
    }
    return of_port.n ? of_port : of_host;
}

bool must_open(const struct policy *policy, const struct host_entry *target)
{
    CTX(cx);
    EACH (credential, policy->net.credentials)
        if (credential_reaches(credential, target))
            return true;
    return request_rules(&cx, policy, target).n > 0;
}

static strings segments(struct ctx *cx, const char *path)
{
    strings all = {0};
    for (char *rest = format(cx, "%s", path); rest;)
        PUSH(cx, all, strsep(&rest, "/"));
    return all;
}

/* It goes back only to the last "**", so no path makes it slow. */
static bool segments_match(const strings *pattern, const strings *path)
{
    size_t wanted = 0, found = 0, after_stars = 0, skipped_to = 0;
    while (found < path->n) {
        const char *next = wanted < pattern->n ? pattern->at[wanted] : NULL;
        if (next && streq(next, "**")) {
            after_stars = ++wanted;
            skipped_to = found;
        } else if (next && fnmatch(next, path->at[found], 0) == 0) {
            wanted++;
            found++;
        } else if (after_stars) {
            wanted = after_stars;
            found = ++skipped_to;
        } else {
            return false;
        }
    }
    while (wanted < pattern->n && streq(pattern->at[wanted], "**"))
        wanted++;
    return wanted == pattern->n;
}

static bool fits(const struct host_entry *rule, const char *method, const char *path)
{
    CTX(cx);
    if (rule->methods.n && !strings_have(&rule->methods, method))
        return false;
    strings found = segments(&cx, path);
    EACH (pattern, rule->paths) {
        strings wanted = segments(&cx, *pattern);
        if (segments_match(&wanted, &found))
            return true;
    }
    return !rule->paths.n;
}

const char *entry_words(struct ctx *cx, const struct host_entry *entry)
{
    if (!limits_requests(entry))
        return entry->text;
    return format(cx, "%s (%s %s)", entry->text,
                  entry->methods.n ? joined(cx, &entry->methods, ", ") : "any method",
                  entry->paths.n ? joined(cx, &entry->paths, ", ") : "/**");
}

const char *request_refusal(struct ctx *cx, const struct policy *policy,
                            const struct host_entry *target, const char *method, const char *path)
{
    host_list rules = request_rules(cx, policy, target);
    strings words = {0};
    EACH (rule, rules) {
        if (fits(rule, method, path))
            return NULL;
        PUSH(cx, words, entry_words(cx, rule));
    }
    return words.n ? format(cx, "net.allow permits only %s", joined(cx, &words, " and ")) : NULL;
}
