/* cagectl check: the policy in plain words, and whether this host enforces it. */
#include "cagectl.h"

#include "cagectl/answers/amend.h"
#include "launch/state_folder.h"
#include "plan/traps.h"
#include "policy/allow.h"
#include "policy/requests.h"
#include "rules/may.h"

#include <inttypes.h>

static void tell(struct ctx *cx, strings *lines, const char *start, const strings *items)
{
    if (items->n)
        PUSH(cx, *lines, format(cx, "%s %s", start, joined(cx, items, ", ")));
}

/* A preset names the files of many tools, most of which a host lacks. */
static bool is_unused_offer(const struct plan *plan, const struct path_rule *rule)
{
    return rule->optional && rule->origin.kind == ORIGIN_PRESET &&
           plan->facts->view->look(rule->path).type == NODE_MISSING;
}

static void tell_files(struct ctx *cx, const struct plan *plan, strings *lines)
{
    const struct policy *policy = plan->policy;
    static const char *const bases[] = {
        [BASE_NONE] = "gets no system files",
        [BASE_SYSTEM] = "reads and runs the system's programs",
        [BASE_DEVELOPER] = "reads and runs the system's programs and the user's toolchains"};
    static const char *const verbs[] = {[RULE_READ] = "reads",
                                        [RULE_WRITE] = "writes",
                                        [RULE_EXEC] = "runs programs in",
                                        [RULE_SOCKET] = "connects to the sockets",
                                        [RULE_PROTECT] = "cannot change",
                                        [RULE_HIDE] = "cannot open"};
    PUSH(cx, *lines, bases[policy->base]);
    for (size_t kind = 0; kind < COUNT(verbs); kind++) {
        strings paths = {0};
        EACH (rule, policy->rules)
            if (rule->kind == kind && !is_unused_offer(plan, rule))
                PUSH(cx, paths, shell_word(cx, rule->path));
        tell(cx, lines, verbs[kind], &paths);
    }
}

static bool hides_in_executable_tree(const struct plan *plan)
{
    if (!(plan->read_traps & TRAP_TO_HIDE))
        return false;
    EACH (glob, plan->rules.globs)
        if (grant_under_pattern(plan, glob, MAY_EXEC, false))
            return true;
    EACH (rule, plan->rules.table)
        if (is_hidden_in_writable(plan, rule) && allow_over(&plan->rules, rule->path, MAY_EXEC))
            return true;
    return false;
}

static void tell_limits_of_hiding(struct ctx *cx, const struct plan *plan, strings *lines)
{
    bool hides = false, has_pattern = false;
    EACH (rule, plan->policy->rules) {
        hides |= rule->kind == RULE_HIDE;
        has_pattern |= rule->match == MATCH_GLOB;
    }
    if (hides_in_executable_tree(plan))
        PUSH(cx, *lines,
             "is refused a hidden file with an execute bit at execve, but can run it by racing "
             "that check");
    if (hides)
        PUSH(cx, *lines, "can read a hidden file that git tracks from a history that it can read");
    if (has_pattern)
        PUSH(cx, *lines,
             "reaches under its own name what a link with a matching name leads to, and a match "
             "under "
             "another name that it was given outside");
}

static void tell_undo(struct ctx *cx, const struct plan *plan, strings *lines)
{
    if (!plan->policy->undo)
        return;
    const char *folder = state_folder(cx, plan->facts->home);
    PUSH(cx, *lines,
         format(cx,
                "has the originals of what it changes kept below %s; that needs the write guard",
                folder ? shell_word(cx, folder) : "$XDG_STATE_HOME, which is not set"));
}

static void tell_home(struct ctx *cx, const struct plan *plan, strings *lines)
{
    const struct home_facts *home = &plan->facts->private_home;
    const char *start = "writes all else under ~ to a private home";
    if (plan->home.use == HOME_REAL)
        PUSH(cx, *lines, "uses the real home, which it may write, and no private one");
    else if (plan->home.use == HOME_TEMPORARY)
        PUSH(cx, *lines,
             format(cx, "%s that lasts only for the run, as %s cannot be written", start,
                    shell_word(cx, home->state)));
    else if (plan->home.use == HOME_KEPT && plan->policy->home.kind == HOME_COMMAND)
        PUSH(cx, *lines,
             format(cx, "%s, one for each command line, kept in %s", start,
                    shell_word(cx, home->store)));
    else if (plan->home.use == HOME_KEPT)
        PUSH(cx, *lines, format(cx, "%s, kept in %s", start, shell_word(cx, home->files)));
}

/* The classes leave these folders unsearched by design. */
static void tell_unsearched(struct ctx *cx, const struct policy *policy, strings *lines)
{
    PUSH(cx, *lines, "is not kept from granted files that links in browsers' profiles lead to");
    EACH (rule, policy->rules) {
        if (rule->kind != RULE_WRITE)
            continue;
        PUSH(cx, *lines,
             "can change writable files that links deep among installed programs or in tools' data "
             "lead to, as after npm link; see \"Links in folders\" in cage-policy(5)");
        return;
    }
}

static strings port_names(struct ctx *cx, const ports *list)
{
    strings names = {0};
    EACH (port, *list)
        PUSH(cx, names, format(cx, "%d", *port));
    return names;
}

static strings host_names(struct ctx *cx, const host_list *list)
{
    strings names = {0};
    EACH (entry, *list)
        strings_add_once(cx, &names, entry->text);
    return names;
}

static void tell_requests(struct ctx *cx, const struct policy *policy, strings *lines)
{
    EACH (entry, policy->net.allow) {
        if (!limits_requests(entry))
            continue;
        const char *rule = entry_words(cx, entry);
        const struct host_entry *plain = plain_entry(policy, entry);
        if (plain) {
            PUSH(cx, *lines,
                 format(cx, "is NOT held to %s, since the entry %s allows every request", rule,
                        plain->text));
            continue;
        }
        PUSH(cx, *lines, format(cx, "is held to %s", rule));
        EACH (port, policy->net.host_ports)
            if (host_is_loopback(entry) && (!entry->port || entry->port == *port))
                PUSH(cx, *lines,
                     format(cx, "sends any request to port %d all the same, by net.host_ports",
                            *port));
        EACH (other, policy->net.allow)
            if (!other->implied && !limits_requests(other) &&
                host_covers_ignoring_port(entry, other))
                PUSH(cx, *lines, format(cx, "sends any request to %s all the same", other->text));
    }
    if (policy->net.public && policy_limits_requests(policy))
        PUSH(
            cx, *lines,
            "can pass those rules by a server's address or other names, though with no credential");
}

static void tell_credentials(struct ctx *cx, const struct plan *plan, strings *lines)
{
    EACH (credential, plan->policy->net.credentials) {
        strings hosts = host_names(cx, &credential->hosts);
        const char *value = environment_value(plan->facts->environment, credential->env);
        const char *note = "";
        if (!value || !*value)
            note = credential->optional ? " (optional, and not set here)"
                                        : " (not set here; a launch needs it)";
        PUSH(cx, *lines,
             format(cx, "gets a placeholder in %s, which stands for the key only towards %s%s",
                    credential->env, joined(cx, &hosts, ", "), note));
    }
}

static void tell_network(struct ctx *cx, const struct policy *policy, strings *lines)
{
    static const char *const modes[] = {[NET_NONE] = "has no network",
                                        [NET_LOOPBACK] = "reaches its own servers on loopback",
                                        [NET_ALL] = "has the whole network",
                                        [NET_LISTED] = "reaches its own servers on loopback"};
    PUSH(cx, *lines, modes[policy->net.mode]);
    strings hosts = host_names(cx, &policy->net.allow),
            direct = host_names(cx, &policy->net.upstream_except);
    strings outside = port_names(cx, &policy->net.host_ports),
            inside = port_names(cx, &policy->net.listen);
    if (policy->net.public)
        PUSH(cx, hosts, "any public host");
    tell(cx, lines, policy->net.upstream ? "reaches, through an upstream proxy," : "reaches",
         &hosts);
    if (policy->net.upstream)
        tell(cx, lines, "goes round the upstream proxy for", &direct);
    tell_requests(cx, policy, lines);
    tell(cx, lines, "reaches the host's ports", &outside);
    tell(cx, lines, "serves the host on the ports", &inside);
}

static void tell_process(struct ctx *cx, const struct policy *policy, strings *lines)
{
    const struct {
        bool holds;
        const char *words;
    } settings[] = {
        {policy->tmp, "has a private tmp"},
        {policy->downloads, "reads what the host's package managers have downloaded"},
        {policy->shm, "has shared memory of its own"},
        {policy->sysv, "has System V IPC of its own"},
        {policy->pty, "makes new terminals"},
        {policy->tty == TTY_INHERIT, "opens the caller's terminal"},
        {true, policy->fork ? "starts processes" : "starts no process"},
        {policy->exec == EXEC_ANY, "runs any file that it can read"},
        {policy->exec == EXEC_NEVER, "runs no further program"},
        {policy->map_exec == MAP_GRANTED, "maps code only from where it may run programs"},
        {policy->signals == SIGNALS_SAME_USER, "signals any process of the user"},
        {policy->die_with_owner, "ends with the process that started it"},
        {policy->env.inherit, "gets all variables but those that look secret"},
    };
    EACH_OF (setting, settings)
        if (setting->holds)
            PUSH(cx, *lines, setting->words);

    strings set = {0}, limits = {0}, waivers = {0};
    EACH (variable, policy->env.set)
        PUSH(cx, set, variable->name);
    for (size_t i = 0; i < LIMITS; i++)
        if (policy->limits[i].set)
            PUSH(cx, limits, format(cx, "%s %" PRIu64, limit_names[i], policy->limits[i].value));
    EACH (waiver, policy->waivers) {
        const char *class = class_info[waiver->class].name;
        PUSH(cx, waivers, waiver->path ? format(cx, "%s at %s", class, waiver->path) : class);
    }
    tell(cx, lines, "gets the variables", &policy->env.pass);
    tell(cx, lines, "gets the policy's values for", &set);
    tell(cx, lines, "never inherits", &policy->env.drop);
    tell(cx, lines, "is limited to", &limits);
    tell(cx, lines, "is exempt from the hard-deny classes", &waivers);
}

/* Starts from none, so that what the policy accepts needlessly is left out. */
static bool find_accepts(struct ctx *cx, const struct planned *p, strings *names)
{
    struct policy bare = *p->plan.policy;
    memset(bare.accept, 0, sizeof bare.accept);
    amendments accepts = {0};
    struct plan plan;
    do
        if (!plan_amended(cx, &bare, p->plan.facts, &accepts, &plan))
            return false;
    while (amend_gaps(cx, &plan, &accepts));
    EACH (accept, accepts)
        PUSH(cx, *names, accept->text);
    return !plan.gaps;
}

static const char *verdict_words(const struct plan *plan)
{
    if (plan->gaps)
        return "cannot enforce the policy";
    if (enforced_as_written(plan))
        return "enforces the policy as written";
    return "enforces the policy, less what it accepts";
}

enum answer cagectl_check(struct ctx *cx, struct cagectl_options *options)
{
    struct planned p;
    if (!plan_for_answers(cx, options, &p))
        return ANSWER_BAD_INPUT;
    strings lines = {0}, accepts = {0};
    tell_files(cx, &p.plan, &lines);
    tell_home(cx, &p.plan, &lines);
    tell_limits_of_hiding(cx, &p.plan, &lines);
    tell_undo(cx, &p.plan, &lines);
    tell_unsearched(cx, p.plan.policy, &lines);
    tell_network(cx, p.plan.policy, &lines);
    tell_credentials(cx, &p.plan, &lines);
    tell_process(cx, p.plan.policy, &lines);
    bool fits = find_accepts(cx, &p, &accepts);
    enum answer verdict = p.plan.gaps ? ANSWER_NO : ANSWER_YES;

    if (options->json) {
        cJSON *answer = describe_plan(cx, &p);
        json_add_strings(cx, answer, "summary", &lines);
        if (fits)
            json_add_strings(cx, answer, "accept", &accepts);
        else
            cJSON_AddNullToObject(answer, "accept");
        say_json(cx, answer);
        return verdict;
    }
    say(TONE_HEADING, "The command");
    EACH (line, lines)
        say(TONE_PLAIN, "  %s", *line);
    say(p.plan.gaps ? TONE_BAD : TONE_GOOD, "%s (%s) %s",
        options->target ? "The target" : "This host", host_words(cx, p.plan.facts),
        verdict_words(&p.plan));
    say_shortfalls(&p.plan);
    if (!fits)
        say(TONE_PLAIN, "No \"accept\" list lets it run here.");
    else if (accepts.n)
        say(TONE_PLAIN, "Here it needs \"accept\": [\"%s\"]", joined(cx, &accepts, "\", \""));
    return verdict;
}
