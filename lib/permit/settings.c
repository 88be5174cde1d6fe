#include "permit/settings.h"

#include "base/path.h"
#include "base/text.h"
#include "permit/digest.h"

#include <stdlib.h>

/* The first row that a line starts with counts. */
static const struct meaning {
    const char *start, *words;
    bool unrestricted;
} meanings[] = {
    {"base: system", "read and run the system's programs and libraries", false},
    {"base: developer", "read and run the system's programs and your toolchains", false},
    {"fs.tmp", "a private temporary folder", false},
    {"net.upstream", "its connections go through this proxy", false},
    {"ipc.shm", "shared memory of its own", false},
    {"ipc.sysv", "System V IPC", false},
    {"ipc.pty", "make terminals", false},
    {"process.exec: any", "run any file that it can read", true},
    {"process.signals", "signal your other processes", true},
    {"env.pass", "see these variables", false},
    {"env.inherit", "see all your variables but those that look secret", true},
    {"tty", "use your terminal", false},
    {"waive: ", "LIFTS THIS PROTECTION EVERYWHERE", true},
    {"waive.", "LIFTS THIS PROTECTION THERE", false},
    {"accept: stay-parent", "no loss of confinement", false},
    {"accept: no-", "run with less where the host needs it", false},
    {"accept", "RUNS WITH WEAKER CONFINEMENT where the host needs it", false},
    {"keep-fd", "USE WHATEVER THE LAUNCHER IS HANDED on this descriptor", false},
    {"env.set", "set", false},
    {"limits.core_bytes", "write core dumps", false},
    {"", "a restriction", false},
};

static const struct meaning *meaning_of(const char *line)
{
    const struct meaning *row = meanings;
    while (!after(line, row->start))
        row++;
    return row;
}

bool setting_is_restriction(const char *line)
{
    return !*meaning_of(line)->start;
}

bool setting_is_unrestricted(const char *line)
{
    return meaning_of(line)->unrestricted ||
           (after(line, "waive.") && streq(line + strcspn(line, ":"), ": /"));
}

bool variable_is_secret(struct ctx *cx, struct variable variable)
{
    char *environment[] = {format(cx, "%s=%s", variable.name, variable.value), NULL};
    struct plan inheriting = {.policy = &(struct policy){.env.inherit = true},
                              .facts = &(struct facts){.environment = environment}};
    return !*plan_environment(cx, &inheriting, 0);
}

/* Only a URL's credentials are left out, or any value could hide from the prompt behind one. */
static const char *without_credentials(struct ctx *cx, const char *value)
{
    char *shown = alloc(cx, strlen(value) + 1, 2), *end = shown;
    for (const char *url; (url = strstr(value, "://"));) {
        url += strlen("://");
        end = stpncpy(end, value, (size_t)(url - value));
        value = url;
        for (const char *at = url; *at && !strchr("/ \t\n", *at); at++)
            value = *at == '@' ? at : value;
        end = stpcpy(end, value == url ? "" : "***");
    }
    stpcpy(end, value);
    return shown;
}

const char *setting_meaning(struct ctx *cx, const struct policy *bound, const char *line)
{
    const char *name = after(line, "env.set.");
    EACH (variable, bound->env.set)
        if (name && after(name, format(cx, "%s: sha256:", variable->name)))
            return variable_is_secret(cx, (struct variable){variable->name, ""})
                       ? "set to a value that looks secret"
                       : format(cx, "set to %s", without_credentials(cx, variable->value));
    return meaning_of(line)->words;
}

static void flatten(struct ctx *cx, const cJSON *item, const char *key, strings *lines)
{
    for (const cJSON *child = item->child; child; child = child->next)
        flatten(cx, child,
                child->string ? format(cx, "%s%s%s", key, *key ? "." : "", child->string) : key,
                lines);
    if (item->child || streq(key, "version") || streq(key, "net"))
        return;
    const char *value = cJSON_IsString(item) ? item->valuestring : json_print(cx, item, false);
    if (after(key, "env.set."))
        value = format(cx, "%.23s", digest_text(cx, value));
    PUSH(cx, *lines, format(cx, "%s: %s", key, value));
}

/* From the canonical form, so that no key of a policy can be left out. */
strings settings_of(struct ctx *cx, const struct policy *bound, const struct view *view)
{
    struct policy rest = *bound;
    rest.rules.n = rest.waivers.n = 0;
    rest.net.allow.n = rest.net.host_ports.n = rest.net.listen.n = 0;
    rest.fork = false;
    strings lines = {0};
    flatten(cx, policy_canonical(cx, &rest), "", &lines);
    size_t first = lines.n;
    EACH (waiver, bound->waivers) {
        const char *class = class_info[waiver->class].name;
        const char *line =
            waiver->path ? format(cx, "waive.%s: %s", class, plan_real_path(cx, view, waiver->path))
                         : format(cx, "waive: %s", class);
        if (!strings_have(&lines, line))
            PUSH(cx, lines, line);
    }
    if (lines.n > first)
        qsort(lines.at + first, lines.n - first, sizeof *lines.at, strings_order);
    return lines;
}

static bool names_cover(const strings *patterns, const char *name)
{
    EACH (pattern, *patterns) {
        size_t length = strcspn(*pattern, "*");
        if ((*pattern)[length] ? !strncmp(*pattern, name, length) : streq(*pattern, name))
            return true;
    }
    return false;
}

static void environment_beyond(struct ctx *cx, const struct policy *p, const struct policy *ceiling,
                               strings *found)
{
    EACH (name, p->env.pass)
        if (!names_cover(&ceiling->env.pass, *name))
            PUSH(cx, *found, format(cx, "env.pass %s", *name));
    EACH (name, ceiling->env.drop)
        if (!names_cover(&p->env.drop, *name))
            PUSH(cx, *found, format(cx, "env.drop without %s", *name));
    EACH (variable, p->env.set) {
        bool allowed = names_cover(&ceiling->env.pass, variable->name);
        EACH (other, ceiling->env.set)
            if (streq(other->name, variable->name))
                allowed = streq(other->value, variable->value);
        if (!allowed)
            PUSH(cx, *found, format(cx, "env.set %s", variable->name));
    }
}

static bool waives(struct ctx *cx, const struct policy *ceiling, const struct waiver *wanted,
                   const struct view *view)
{
    EACH (waiver, ceiling->waivers)
        if (waiver->class == wanted->class &&
            (!waiver->path ||
             (wanted->path && path_within(plan_real_path(cx, view, wanted->path),
                                          plan_real_path(cx, view, waiver->path)))))
            return true;
    return false;
}

static uint64_t limit_of(const struct policy *policy, size_t limit)
{
    return policy->limits[limit].set ? policy->limits[limit].value
           : limit == LIMIT_CORE     ? 0
                                     : UINT64_MAX;
}

strings settings_beyond(struct ctx *cx, const struct policy *p, const struct policy *ceiling,
                        const struct view *view)
{
    static const int exec_rank[] = {[EXEC_NEVER] = 0, [EXEC_GRANTED] = 1, [EXEC_ANY] = 2};
    const char *ours = p->net.upstream, *theirs = ceiling->net.upstream;
    bool same_way = ours && theirs ? streq(ours, theirs) : ours == theirs;
    const struct {
        const char *key;
        bool looser;
    } scalars[] = {
        {"base", p->base > ceiling->base},
        {"fs.tmp", p->tmp > ceiling->tmp},
        {"net.upstream", !same_way && p->net.mode >= NET_ALL && ceiling->net.mode == NET_LISTED},
        {"ipc.shm", p->shm > ceiling->shm},
        {"ipc.sysv", p->sysv > ceiling->sysv},
        {"ipc.pty", p->pty > ceiling->pty},
        {"process.exec", exec_rank[p->exec] > exec_rank[ceiling->exec]},
        {"process.map_exec", p->map_exec < ceiling->map_exec},
        {"process.signals", p->signals > ceiling->signals},
        {"process.die_with_owner", p->die_with_owner < ceiling->die_with_owner},
        {"env.inherit", p->env.inherit > ceiling->env.inherit},
        {"tty", p->tty > ceiling->tty},
    };
    strings found = {0};
    EACH_OF (scalar, scalars)
        if (scalar->looser)
            PUSH(cx, found, scalar->key);
    environment_beyond(cx, p, ceiling, &found);
    for (size_t i = 0; i < LIMITS; i++)
        if (limit_of(p, i) > limit_of(ceiling, i))
            PUSH(cx, found, format(cx, "limits.%s", limit_names[i]));
    EACH (waiver, p->waivers)
        if (!waives(cx, ceiling, waiver, view))
            PUSH(cx, found, format(cx, "waive %s", class_info[waiver->class].name));
    for (size_t i = 0; i < ACCEPTS; i++)
        if (p->accept[i] > ceiling->accept[i])
            PUSH(cx, found, format(cx, "accept %s", accept_names[i]));
    return found;
}
