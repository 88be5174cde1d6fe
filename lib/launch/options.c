#include "launch/options.h"

#include "base/path.h"
#include "base/text.h"
#include "launch/helper.h"
#include "policy/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct options *options_of(const struct given *g)
{
    return g->values;
}

static const char *absolute(const struct given *g, const char *path)
{
    return path_clean(g->cx, path_join(g->cx, options_of(g)->cwd, path));
}

/* No shell expands the arguments in an MCP client's settings, so "~" and slots work here too. */
static const char *policy_path_from(struct ctx *cx, const char *folder, const char *path)
{
    if (!*path || path_at_home(path) || after(path, "${"))
        return path;
    return path_clean(cx, path_join(cx, folder, path));
}

static const char *policy_path(const struct given *g, const char *path)
{
    return policy_path_from(g->cx, options_of(g)->cwd, path);
}

static bool read_descriptor(const struct given *g, int *fd)
{
    long long number;
    if (!parse_number(g->value, 0, INT_MAX, &number))
        return bad_value(g, "a descriptor's number");
    bool needed = !options_of(g)->only_describes || g->field == &options_of(g)->policy_fd;
    int flags = needed ? fcntl((int)number, F_GETFD) : 0;
    if (flags < 0 || flags & FD_CLOEXEC) /* the latter is one of our placeholders */
        return fail(g->cx, "usage", "--%s %lld: that descriptor is not open; pass it to us",
                    g->name, number);
    *fd = (int)number;
    return true;
}

static bool take_descriptor(const struct given *g)
{
    return *(int *)g->field < 0 ? read_descriptor(g, g->field) : given_twice(g);
}

static bool take_kept(const struct given *g)
{
    int fd = -1;
    if (!read_descriptor(g, &fd))
        return false;
    PUSH(g->cx, options_of(g)->keep, fd);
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
    EACH (other, options_of(g)->slots)
        if (streq(other->name, slot.name))
            return fail(g->cx, "usage", "--grant binds %s twice; keep one", slot.name);
    if (!path_at_home(slot.value))
        slot.value = absolute(g, slot.value);
    PUSH(g->cx, options_of(g)->slots, slot);
    return true;
}

static cJSON *member(cJSON *object, const char *key, cJSON *(*make)(cJSON *, const char *))
{
    cJSON *found = cJSON_GetObjectItemCaseSensitive(object, key);
    return found ? found : make(object, key);
}

static bool append(const struct given *g, const char *section, const char *key, cJSON *item)
{
    cJSON *parent = options_of(g)->layer;
    if (section)
        parent = member(parent, section, cJSON_AddObjectToObject);
    return cJSON_AddItemToArray(member(parent, key, cJSON_AddArrayToObject), item) ||
           fail(g->cx, "system", "out of memory");
}

static bool take_path_rule(const struct given *g)
{
    return append(g, "fs", g->name, cJSON_CreateString(policy_path(g, g->value)));
}

static bool take_denial(const struct given *g)
{
    if (!strpbrk(g->value, "*?["))
        return take_path_rule(g);
    const char *pattern = policy_path_from(g->cx, glob_quote(g->cx, options_of(g)->cwd), g->value);
    cJSON *rule = cJSON_CreateObject();
    if (!append(g, "fs", g->name, rule))
        return false;
    return cJSON_AddStringToObject(rule, "glob", pattern) || fail(g->cx, "system", "out of memory");
}

static bool take_undo(const struct given *g)
{
    cJSON *fs = member(options_of(g)->layer, "fs", cJSON_AddObjectToObject);
    return member(fs, "undo", cJSON_AddTrueToObject) || fail(g->cx, "system", "out of memory");
}

static cJSON *home_value(const char *word)
{
    if (streq(word, home_words[HOME_NONE]))
        return cJSON_CreateBool(false);
    if (streq(word, home_words[HOME_PROJECT]) || streq(word, home_words[HOME_COMMAND]))
        return cJSON_CreateString(word);
    cJSON *named = cJSON_CreateObject();
    json_add(named, "name", cJSON_CreateString(word));
    return named;
}

static bool take_home(const struct given *g)
{
    cJSON *fs = member(options_of(g)->layer, "fs", cJSON_AddObjectToObject);
    if (cJSON_GetObjectItemCaseSensitive(fs, "home"))
        return given_twice(g);
    json_add(fs, "home", home_value(g->value));
    return true;
}

static bool take_host(const struct given *g)
{
    return append(g, "net", "allow", cJSON_CreateString(g->value));
}

static bool take_credential(const struct given *g)
{
    struct variable given = assignment(g);
    if (!given.value)
        return fail(g->cx, "usage", "--credential needs NAME=HOST, and not the key itself");
    cJSON *credential = cJSON_CreateObject();
    json_add(credential, "env", cJSON_CreateString(given.name));
    json_add(cJSON_AddArrayToObject(credential, "hosts"), NULL, cJSON_CreateString(given.value));
    return append(g, "net", "credentials", credential);
}

static bool append_port(const struct given *g, const char *key)
{
    long long port;
    if (!parse_number(g->value, 1, UINT16_MAX, &port))
        return bad_value(g, "a port from 1 to 65535");
    return append(g, "net", key, cJSON_CreateNumber((double)port));
}

static bool take_host_port(const struct given *g)
{
    return append_port(g, "host_ports");
}

static bool take_listen(const struct given *g)
{
    return append_port(g, "listen");
}

static bool take_socket(const struct given *g)
{
    return append(g, "ipc", "unix_sockets", cJSON_CreateString(policy_path(g, g->value)));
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
    cJSON *env = member(options_of(g)->layer, "env", cJSON_AddObjectToObject);
    cJSON *set = member(env, "set", cJSON_AddObjectToObject);
    cJSON_DeleteItemFromObjectCaseSensitive(set, variable.name);
    return cJSON_AddStringToObject(set, variable.name, variable.value) ||
           fail(g->cx, "system", "out of memory");
}

static bool take_waiver(const struct given *g)
{
    struct variable given = assignment(g);
    cJSON *waiver = cJSON_CreateObject();
    if (!append(g, NULL, "waive", waiver))
        return false;
    if (!cJSON_AddStringToObject(waiver, "class", given.name))
        return fail(g->cx, "system", "out of memory");
    if (given.value && !cJSON_AddStringToObject(waiver, "path", policy_path(g, given.value)))
        return fail(g->cx, "system", "out of memory");
    return true;
}

static bool take_tier(const struct given *g)
{
    struct options *options = options_of(g);
    options->needs_t1 = streq(g->value, "t1");
    options->ceiling.no_namespaces = streq(g->value, "t2");
    if (!options->needs_t1 && !options->ceiling.no_namespaces)
        return bad_value(g, "t1 or t2");
    return true;
}

static bool take_abi(const struct given *g)
{
    long long abi;
    if (!parse_number(g->value, 0, INT_MAX, &abi))
        return bad_value(g, "an ABI's number");
    options_of(g)->ceiling.landlock_abi = (int)abi;
    return true;
}

#define AT(field) offsetof(struct options, field)

const struct option_row policy_options[] = {
    {"preset", "NAME[@V]", take_list, AT(presets), "use a built-in policy, or add another"},
    {"policy-fd", "N", take_descriptor, AT(policy_fd), "read the policy from N"},
    {"grant", "SLOT=PATH", take_slot, 0, "bind ${SLOT}, such as workspace"},
    {"read", "PATH", take_path_rule, 0, "also allow reading PATH"},
    {"write", "PATH", take_path_rule, 0, "also allow writing PATH"},
    {"exec", "PATH", take_path_rule, 0, "also allow running programs in PATH"},
    {"hide", "PATH", take_denial, 0, "deny opening PATH, which may be a glob"},
    {"protect", "PATH", take_denial, 0, "deny changing PATH, which may be a glob"},
    {"undo", NULL, take_undo, 0, "keep originals, for cagectl undo"},
    {"home", "HOME", take_home, 0, "keep a home: project, command, a name, none"},
    {"net", "none|loopback|public|all", take_text, AT(net), "replace the policy's network"},
    {"allow-host", "HOST", take_host, 0, "also allow connecting to HOST[:PORT]"},
    {"credential", "NAME=HOST", take_credential, 0, "keep $NAME outside, and send it only to HOST"},
    {"host-port", "PORT", take_host_port, 0, "also allow connecting to the host's PORT"},
    {"listen", "PORT", take_listen, 0, "let the host reach the run's PORT"},
    {"socket", "PATH", take_socket, 0, "also allow the Unix socket at PATH"},
    {"env", "NAME[=VALUE]", take_variable, 0, "pass a variable on, or set it"},
    {"waive", "CLASS[=PATH]", take_waiver, 0, "lift a hard-deny class"},
    {"accept", "NAME", take_accept, 0, "accept less where this host needs it"},
    {"chdir", "DIR", take_text, AT(chdir), "start the command in DIR"},
    {0},
};

const struct option_row keep_options[] = {
    {"keep-fd", "N", take_kept, 0, "hand descriptor N to the command"},
    {0},
};

const struct option_row report_options[] = {
    {"status-fd", "N", take_descriptor, AT(status_fd), "report to N as JSON lines"},
    {"violations", "FILE", take_text, AT(violations), "list what is denied in FILE"},
    {0},
};

const struct option_row demand_options[] = {
    {"require-approval", NULL, take_flag, AT(approval.required),
     "start only what cagectl permit approved"},
    {0},
};

const struct option_row store_options[] = {
    {"permission-store", "PATH", take_text, AT(approval.store), "keep approvals in PATH"},
    {0},
};

const struct option_row grant_options[] = {
    {"grant-fd", "N", take_descriptor, AT(approval.grant_fd), "read an approval from N"},
    {"tool-id", "ID", take_text, AT(approval.tool_id), "name what is approved"},
    {"tool-version", "V", take_text, AT(approval.tool_version), "and its version"},
    {"manifest", "FILE", take_text, AT(approval.manifest), "tie the approval to FILE too"},
    {0},
};

const struct option_row host_options[] = {
    {"tier", "t1|t2", take_tier, 0, "insist on namespaces, or do without"},
    {"landlock-abi", "N", take_abi, 0, "use no more of Landlock than ABI N"},
    {"no-notify", NULL, take_flag, AT(ceiling.no_listener), "use no seccomp listener"},
    {0},
};

const struct option_row about_options[] = {
    {"help", NULL, take_flag, AT(help), "print this text"},
    {"version", NULL, take_flag, AT(version), "print the version"},
    {0},
};

struct options options_default(struct ctx *cx, const char *program)
{
    return (struct options){.program = program,
                            .policy_fd = -1,
                            .layer = policy_document(cx),
                            .cwd = "/",
                            .status_fd = -1,
                            .ceiling.landlock_abi = INT_MAX,
                            .approval.grant_fd = -1};
}

/* Descriptors that carry the policy or a grant say how those arrive, and not what is asked for. */
static bool is_part_of_request(const char *name)
{
    const struct option_row *const tables[] = {policy_options, keep_options, grant_options};
    EACH_OF (rows, tables) {
        const struct option_row *row = find_option(*rows, name);
        if (row)
            return row->take != take_descriptor;
    }
    return false;
}

static bool same_descriptor(int a, int b)
{
    return a >= 0 && a == b;
}

static bool check_descriptors_differ(struct ctx *cx, const struct options *options)
{
    int policy = options->policy_fd, status = options->status_fd;
    int grant = options->approval.grant_fd;
    bool grant_is_kept = false;
    EACH (fd, options->keep) {
        if (*fd == policy || *fd == status)
            return fail(cx, "usage", "--keep-fd %d is also the policy's or the status descriptor",
                        *fd);
        if (*fd == grant)
            grant_is_kept = true;
    }
    if (grant_is_kept || same_descriptor(grant, policy) || same_descriptor(grant, status))
        return fail(cx, "usage", "--grant-fd needs a descriptor of its own");
    if (same_descriptor(status, policy))
        return fail(cx, "usage", "--policy-fd and --status-fd need a descriptor each");
    return true;
}

bool options_parse(struct ctx *cx, const struct option_table *tables, char **arguments,
                   struct options *options, struct command_line *line)
{
    char *cwd = getcwd(NULL, 0);
    int cwd_error = errno;
    if (cwd)
        options->cwd = own(cx, cwd, free);
    /* Even without a current directory, so that the error reaches --status-fd. */
    bool parsed = parse_command_line(cx, options->program, tables, arguments, line);
    options->command = line->command;
    if (!cwd) {
        errno = cwd_error;
        return fail_errno(cx, "cannot tell the current directory; change to one that exists");
    }
    EACH (option, line->options)
        if (is_part_of_request(option->name))
            PUSH(cx, options->approval.words, *option);
    return parsed && check_descriptors_differ(cx, options);
}

bool options_take_policy(struct ctx *cx, struct options *options, strings *operands)
{
    if (options->presets.n && options->policy_fd >= 0)
        return fail(cx, "usage", "give exactly one of POLICY, --policy-fd and --preset");
    if (options->presets.n || options->policy_fd >= 0)
        return true;
    options->policy_file = take_operand(operands);
    return options->policy_file ||
           fail(cx, "usage",
                "no policy: give a file, --policy-fd N or --preset NAME, such as "
                "--preset agent-workspace");
}

bool options_check_for_macos(struct ctx *cx, const struct options *options)
{
    const struct ceiling *ceiling = &options->ceiling;
    bool chooses_tier = options->needs_t1 || ceiling->no_namespaces;
    if (chooses_tier || ceiling->no_listener || ceiling->landlock_abi != INT_MAX)
        return fail(cx, "usage",
                    "--tier, --landlock-abi and --no-notify mean nothing on macOS; leave them out");
    return true;
}

void print_help_footer(const char *program)
{
    CTX(cx);
    preset_list presets = load_data(&cx) ? all_presets(&cx) : (preset_list){0};
    printf("\nPresets:");
    EACH (preset, presets)
        if (preset->version == 1)
            printf(" %s", preset->name);
    printf("\nSee %s(1) and cage-policy(5).\n", program);
}
