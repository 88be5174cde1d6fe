/* What each setting of a request means to the one who approves it. */
#include "permit.h"

#include "permit/settings.h"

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
