#include "launch/options.h"

#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LAUNCHERS = CAGE_EXEC | CAGE_EXEC_SESSION | CAGE_RUN,
    EVERYONE = LAUNCHERS | CAGECTL,
    PERMIT = PERMIT_PROPOSE | PERMIT_LIST | PERMIT_REVOKE,
    ASKS = PERMIT_REVOKE << 1, /* a mark: the option is part of a permission request */
};

struct given {
    struct ctx *cx;
    struct options *options;
    const char *name, *value;
    void *field; /* of `options`, where the table names one */
};

static bool bad_value(const struct given *g, const char *wanted)
{
    return fail(g->cx, "usage", "--%s needs %s, not \"%s\"", g->name, wanted, g->value);
}

static bool twice(const struct given *g)
{
    return fail(g->cx, "usage", "--%s is given twice; keep one", g->name);
}

static const char *absolute(const struct given *g, const char *path)
{
    return path_clean(g->cx, path_join(g->cx, g->options->cwd, path));
}

/* No shell expands the arguments in an MCP client's settings, so "~" and slots work here too. */
static const char *policy_path(const struct given *g, const char *path)
{
    return !*path || path_at_home(path) || after(path, "${") ? path : absolute(g, path);
}

static bool take_flag(const struct given *g)
{
    *(bool *)g->field = true;
    return true;
}

static bool take_text(const struct given *g)
{
    const char **text = g->field;
    if (*text)
        return twice(g);
    *text = g->value;
    return *g->value || bad_value(g, "a value");
}

static bool take_list(const struct given *g)
{
    PUSH(g->cx, *(strings *)g->field, g->value);
    return true;
}

static bool read_descriptor(const struct given *g, int *fd)
{
    long long number;
    if (!parse_number(g->value, 0, INT_MAX, &number))
        return bad_value(g, "a descriptor's number");
    /* Approving a launch needs none of its descriptors but the policy's. */
    bool needed = !g->options->permit.chosen || g->field == &g->options->policy_fd;
    int flags = needed ? fcntl((int)number, F_GETFD) : 0;
    if (flags < 0 || flags & FD_CLOEXEC) /* the latter is one of our placeholders */
        return fail(g->cx, "usage", "--%s %lld: that descriptor is not open; pass it to us",
                    g->name, number);
    *fd = (int)number;
    return true;
}

static bool take_descriptor(const struct given *g)
{
    return *(int *)g->field < 0 ? read_descriptor(g, g->field) : twice(g);
}

static bool take_kept(const struct given *g)
{
    int fd;
    if (!read_descriptor(g, &fd))
        return false;
    PUSH(g->cx, g->options->keep, fd);
    return true;
}

/* Splits NAME=VALUE. Without "=", the value is NULL. */
static struct variable assignment(const struct given *g)
{
    size_t length = strcspn(g->value, "=");
    return (struct variable){substring(g->cx, g->value, length),
                             g->value[length] ? g->value + length + 1 : NULL};
}

static bool take_slot(const struct given *g)
{
    struct variable slot = assignment(g);
    if (!*slot.name || !slot.value || !*slot.value)
        return bad_value(g, "SLOT=PATH");
    EACH (other, g->options->slots)
        if (streq(other->name, slot.name))
            return fail(g->cx, "usage", "--grant binds %s twice; keep one", slot.name);
    if (!path_at_home(slot.value))
        slot.value = absolute(g, slot.value);
    PUSH(g->cx, g->options->slots, slot);
    return true;
}

static cJSON *member(cJSON *object, const char *key, cJSON *(*make)(cJSON *, const char *))
{
    cJSON *found = cJSON_GetObjectItemCaseSensitive(object, key);
    return found ? found : make(object, key);
}

static bool append(const struct given *g, const char *section, const char *key, cJSON *item)
{
    cJSON *parent = g->options->layer;
    if (section)
        parent = member(parent, section, cJSON_AddObjectToObject);
    return cJSON_AddItemToArray(member(parent, key, cJSON_AddArrayToObject), item) ||
           fail(g->cx, "system", "out of memory");
}

static bool take_path_rule(const struct given *g)
{
    return append(g, "fs", g->name, cJSON_CreateString(policy_path(g, g->value)));
}

static bool take_host(const struct given *g)
{
    return append(g, "net", "allow", cJSON_CreateString(g->value));
}

static bool take_accept(const struct given *g)
{
    return append(g, NULL, "accept", cJSON_CreateString(g->value));
}

static bool take_variable(const struct given *g)
{
    struct variable variable = assignment(g);
    if (!variable.value)
        return append(g, "env", "pass", cJSON_CreateString(variable.name));
    cJSON *env = member(g->options->layer, "env", cJSON_AddObjectToObject);
    cJSON *set = member(env, "set", cJSON_AddObjectToObject);
    cJSON_DeleteItemFromObjectCaseSensitive(set, variable.name);
    return cJSON_AddStringToObject(set, variable.name, variable.value) ||
           fail(g->cx, "system", "out of memory");
}

static bool take_waiver(const struct given *g)
{
    struct variable given = assignment(g);
    cJSON *waiver = cJSON_CreateObject();
    return append(g, NULL, "waive", waiver) &&
           ((cJSON_AddStringToObject(waiver, "class", given.name) &&
             (!given.value ||
              cJSON_AddStringToObject(waiver, "path", policy_path(g, given.value)))) ||
            fail(g->cx, "system", "out of memory"));
}

static bool take_tier(const struct given *g)
{
    g->options->needs_t1 = streq(g->value, "t1");
    g->options->ceiling.no_namespaces = streq(g->value, "t2");
    return g->options->needs_t1 || g->options->ceiling.no_namespaces || bad_value(g, "t1 or t2");
}

static bool take_target(const struct given *g)
{
    return streq(g->value, "linux") || streq(g->value, "macos") ? take_text(g)
                                                                : bad_value(g, "linux or macos");
}

static bool take_abi(const struct given *g)
{
    long long abi;
    if (!parse_number(g->value, 0, INT_MAX, &abi))
        return bad_value(g, "an ABI's number");
    g->options->ceiling.landlock_abi = (int)abi;
    return true;
}

static bool take_timeout(const struct given *g)
{
    char *end;
    double seconds = strtod(g->value, &end);
    if (*end || g->value[strspn(g->value, "0123456789.")] || !(seconds > 0 && seconds <= 1e9))
        return bad_value(g, "a positive number of seconds, such as 2.5");
    g->options->timeout_ms = (long long)(seconds * 1000 + 0.999);
    return true;
}

#define AT(field) offsetof(struct options, field)
static const struct option_row {
    const char *name, *value;
    unsigned programs;
    bool (*take)(const struct given *g);
    size_t field;
    const char *help;
} table[] = {
    {"preset", "NAME[@V]", EVERYONE | ASKS, take_text, AT(preset), "use a built-in policy"},
    {"policy-fd", "N", EVERYONE, take_descriptor, AT(policy_fd), "read the policy from N"},
    {"grant", "SLOT=PATH", EVERYONE | ASKS, take_slot, 0, "bind ${SLOT}, such as workspace"},
    {"read", "PATH", EVERYONE | ASKS, take_path_rule, 0, "also allow reading PATH"},
    {"write", "PATH", EVERYONE | ASKS, take_path_rule, 0, "also allow writing PATH"},
    {"exec", "PATH", EVERYONE | ASKS, take_path_rule, 0, "also allow running programs in PATH"},
    {"allow-host", "HOST", EVERYONE | ASKS, take_host, 0, "also allow connecting to HOST[:PORT]"},
    {"env", "NAME[=VALUE]", EVERYONE | ASKS, take_variable, 0, "pass a variable on, or set it"},
    {"waive", "CLASS[=PATH]", EVERYONE | ASKS, take_waiver, 0, "lift a hard-deny class"},
    {"accept", "NAME", EVERYONE | ASKS, take_accept, 0, "accept less where this host needs it"},
    {"chdir", "DIR", EVERYONE | ASKS, take_text, AT(chdir), "start the command in DIR"},
    {"keep-fd", "N", LAUNCHERS | PERMIT_PROPOSE | ASKS, take_kept, 0,
     "hand descriptor N to the command"},
    {"status-fd", "N", LAUNCHERS, take_descriptor, AT(status_fd), "report to N as JSON lines"},
    {"violations", "FILE", LAUNCHERS, take_text, AT(violations), "list what is denied in FILE"},
    {"receipt", "FILE", CAGE_RUN, take_text, AT(receipt), "write how the run was caged and ended"},
    {"receipt-details", NULL, CAGE_RUN, take_flag, AT(receipt_details),
     "put arguments and paths in it too"},
    {"audit", NULL, CAGE_RUN, take_flag, AT(audit), "list risky files that the run left"},
    {"timeout", "SECONDS", CAGE_RUN, take_timeout, 0, "end the run then, and exit with 124"},
    {"pty", NULL, CAGE_RUN, take_flag, AT(pty), "give the command a new terminal"},
    {"require-approval", NULL, LAUNCHERS, take_flag, AT(approval.required),
     "start only what cagectl permit approved"},
    {"permission-store", "PATH", EVERYONE | PERMIT, take_text, AT(approval.store),
     "keep approvals in PATH"},
    {"grant-fd", "N", LAUNCHERS | PERMIT_PROPOSE, take_descriptor, AT(approval.grant_fd),
     "read an approval from N"},
    {"tool-id", "ID", LAUNCHERS | PERMIT_PROPOSE | ASKS, take_text, AT(approval.tool_id),
     "name what is approved"},
    {"tool-version", "V", LAUNCHERS | PERMIT_PROPOSE | ASKS, take_text, AT(approval.tool_version),
     "and its version"},
    {"manifest", "FILE", LAUNCHERS | PERMIT_PROPOSE | ASKS, take_text, AT(approval.manifest),
     "tie the approval to FILE too"},
    {"yes", NULL, PERMIT_PROPOSE, take_flag, AT(permit.yes), "approve without asking"},
    {"scope", "SCOPE", PERMIT_PROPOSE, take_text, AT(permit.scope),
     "persistent, session or launch"},
    {"expires", "TIME", PERMIT_PROPOSE, take_text, AT(permit.expires),
     "end it after, say, 90s or 30d"},
    {"without", "CAPABILITY", PERMIT_PROPOSE, take_list, AT(permit.without),
     "approve all but that"},
    {"ceiling", "POLICY", PERMIT_PROPOSE, take_text, AT(permit.ceiling),
     "approve no more than POLICY"},
    {"base", "ID", PERMIT_PROPOSE, take_text, AT(permit.base), "ask only for what grant ID lacks"},
    {"executable", "PATH", PERMIT_PROPOSE, take_text, AT(approval.executable),
     "where COMMAND is found"},
    {"limit", "N", PERMIT_LIST, take_text, AT(permit.limit), "list at most N grants"},
    {"cursor", "CURSOR", PERMIT_LIST, take_text, AT(permit.cursor), "list the next page"},
    {"json", NULL, CAGECTL | PERMIT, take_flag, AT(json), "answer in JSON"},
    {"target", "linux|macos", CAGECTL, take_target, AT(target), "answer for that system"},
    {"tier", "t1|t2", EVERYONE, take_tier, 0, "insist on namespaces, or do without"},
    {"landlock-abi", "N", EVERYONE, take_abi, 0, "use no more of Landlock than ABI N"},
    {"no-notify", NULL, EVERYONE, take_flag, AT(ceiling.no_listener), "use no seccomp listener"},
    {"help", NULL, EVERYONE, take_flag, AT(help), "print this text"},
    {"version", NULL, EVERYONE, take_flag, AT(version), "print the version"},
};

_Static_assert(COUNT(table) <= 64, "options.given has a bit for each");

const char *program_name(enum program program)
{
    return program == CAGE_EXEC           ? "cage-exec"
           : program == CAGE_EXEC_SESSION ? "cage-exec-session"
           : program == CAGE_RUN          ? "cage-run"
                                          : "cagectl";
}

/* Not getopt_long: it takes abbreviations, which every new option would then break. */
static bool take_option(struct ctx *cx, struct options *options, char ***arguments)
{
    const char *word = streq(**arguments, "-h") ? "--help" : **arguments;
    size_t length = strcspn(word, "=");
    EACH_OF (row, table) {
        if (!(row->programs & (options->permit.chosen ? EVERYONE | PERMIT : options->program)) ||
            !after(word, "--") || after(word + 2, row->name) != word + length)
            continue;
        struct given given = {cx, options, row->name, word[length] ? word + length + 1 : NULL,
                              (char *)options + row->field};
        if (given.value && !row->value)
            return fail(cx, "usage", "--%s takes no value", row->name);
        if (row->value && !given.value) {
            if (!(*arguments)[1] || streq((*arguments)[1], "--"))
                return fail(cx, "usage", "--%s needs %s", row->name, row->value);
            given.value = *++*arguments;
        }
        options->given |= UINT64_C(1) << (row - table);
        if (row->programs & ASKS)
            PUSH(cx, options->approval.words, {row->name, given.value});
        return row->take(&given);
    }
    return fail(cx, "usage",
                "unknown option %.*s; the command goes after \"--\", and %s --help "
                "lists the options",
                (int)length, word, program_name(options->program));
}

bool options_parse(struct ctx *cx, enum program program, char **arguments, struct options *options)
{
    *options = (struct options){.program = program, .policy_fd = -1, .status_fd = -1};
    options->approval.grant_fd = -1;
    options->ceiling.landlock_abi = INT_MAX;
    options->layer = policy_document(cx);
    char *cwd = getcwd(NULL, 0);
    options->cwd = cwd ? own(cx, cwd, free) : "/";
    if (!cwd)
        set_system_error(cx, "cannot tell the current directory; change to one that exists");

    /* Past the first fault too, so that --status-fd hears of it wherever it stands. */
    struct error first = cx->error;
    for (; *arguments && !streq(*arguments, "--"); arguments++) {
        if (**arguments != '-') {
            PUSH(cx, options->operands, *arguments);
            options->permit.chosen = program == CAGECTL && streq(*options->operands.at, "permit");
        } else if (!take_option(cx, options, &arguments) && !first.code)
            first = cx->error;
    }
    options->command = *arguments && arguments[1] ? arguments + 1 : NULL;
    cx->error = first;
    if (first.code)
        return false;
    int grant = options->approval.grant_fd;
    bool shared = grant >= 0 && (grant == options->policy_fd || grant == options->status_fd);
    EACH (fd, options->keep) {
        shared |= *fd == grant;
        if (*fd == options->policy_fd || *fd == options->status_fd)
            return fail(cx, "usage", "--keep-fd %d is also the policy's or the status descriptor",
                        *fd);
    }
    if (shared)
        return fail(cx, "usage", "--grant-fd needs a descriptor of its own");
    return options->status_fd < 0 || options->status_fd != options->policy_fd ||
           fail(cx, "usage", "--policy-fd and --status-fd need a descriptor each");
}

const char *options_stray(const struct options *options, enum permit_action action)
{
    unsigned fitting = action == PERMIT_PROPOSE ? PERMIT_PROPOSE | EVERYONE : action;
    EACH_OF (row, table)
        if (options->given >> (row - table) & 1 && !(row->programs & fitting))
            return row->name;
    return NULL;
}

const char *options_take_operand(struct options *options)
{
    if (!options->operands.n)
        return NULL;
    options->operands.room = --options->operands.n;
    return *options->operands.at++;
}

bool options_take_policy(struct ctx *cx, struct options *options)
{
    if (options->preset && options->policy_fd >= 0)
        return fail(cx, "usage", "give exactly one of POLICY, --policy-fd and --preset");
    if (options->preset || options->policy_fd >= 0)
        return true;
    options->policy_file = options_take_operand(options);
    return options->policy_file ||
           fail(cx, "usage",
                "no policy: give a file, --policy-fd N or --preset NAME, such as "
                "--preset agent-workspace");
}

static void print_rows(unsigned programs, unsigned except)
{
    EACH_OF (row, table) {
        if (!(row->programs & programs) || row->programs & except)
            continue;
        int width = printf("  --%s %s", row->name, row->value ? row->value : "");
        printf("%*s%s\n", 28 - width, "", row->help);
    }
}

void options_print_help(enum program program)
{
    print_rows(program, 0);
    if (program == CAGECTL) {
        puts("\nMore options of permit request and approve; see cagectl-permit(1):");
        print_rows(PERMIT_PROPOSE, CAGECTL);
        puts("\nOptions of permit list:");
        print_rows(PERMIT_LIST, CAGECTL);
    }
    printf("\nPresets:");
    for (const struct preset *preset = presets; preset->name; preset++)
        printf(" %s", preset->name);
    printf("\nSee %s(1) and cage-policy(5).\n", program_name(program));
}
