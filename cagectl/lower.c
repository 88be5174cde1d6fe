/* cagectl lower: the plan that a launcher would enforce. */
#include "cagectl.h"

#include "cagectl/answers/explain.h"
#include "darwin/macos.h"

#include <stdio.h>

#define GROUP(name) [CALLS_##name] = #name
static const char *const groups[CALL_GROUPS] = {
    GROUP(RETAG),
    GROUP(NEW_LISTENER),
    GROUP(LANDLOCK),
    GROUP(UNDUMPABLE),
    GROUP(DEATH_SIGNAL),
    GROUP(IO_URING),
    GROUP(KERNEL_SURFACE),
    GROUP(FORK),
    GROUP(MOUNTING),
    GROUP(NEW_NAMESPACE),
    GROUP(TERMINAL_INJECTION),
    GROUP(AFFINITY),
    GROUP(EXEC),
    GROUP(NEW_PROCESS),
    GROUP(CHILD_HANDLER),
    GROUP(SYSV_EXEC),
    GROUP(SYSV),
    GROUP(MEMFD),
    GROUP(FILE_QUERY),
    GROUP(FILE_CONTROL),
    GROUP(DRAFT),
    GROUP(PTY_PEER),
    GROUP(SETID_CREATE),
    GROUP(SETID_CHMOD),
    GROUP(METADATA),
    GROUP(OPENAT2),
    GROUP(OPEN_UNCHECKED),
    GROUP(TRUNCATE),
    GROUP(WRITE),
    GROUP(SHM_READ),
    GROUP(READ),
    GROUP(LOOK),
    GROUP(LOCK),
    GROUP(SELF),
    GROUP(COMMAND),
    GROUP(SIGNAL),
    GROUP(SIGNAL_PIDFD),
    GROUP(SIGNAL_UNSEEN),
    GROUP(SIGNAL_BY_TERMINAL),
    GROUP(PROCESS),
    GROUP(PROCESSES),
    GROUP(OWN_GROUP),
    GROUP(JOIN_GROUP),
    GROUP(PAIR_DATAGRAM),
    GROUP(PAIR),
    GROUP(SOCKET_UNIX),
    GROUP(SOCKET_UNIX_DATAGRAM),
    GROUP(SOCKET_TCP),
    GROUP(SOCKET_UDP),
    GROUP(SOCKET_IP),
    GROUP(SOCKET_ROUTE),
    GROUP(SOCKET_OTHER),
    GROUP(ADDRESS),
    GROUP(LISTEN),
    GROUP(PEER_NAME),
    GROUP(TCP_DETOUR),
    GROUP(LOOK_BY_PATH),
    GROUP(GETCWD),
    GROUP(SHARE_PORT),
    GROUP(ROUTE_REQUEST),
};

static const char *const effects[] = {
    [EFFECT_ALLOW] = "allow",     [EFFECT_DENY] = "deny",       [EFFECT_WAIVE] = "waive",
    [EFFECT_SCRATCH] = "scratch", [EFFECT_BARRIER] = "barrier", [EFFECT_ANCHOR] = "anchor",
    [EFFECT_GITDIR] = "gitdir"};
static const char *const mount_kinds[] = {
    [MOUNT_BIND] = "bind", [MOUNT_FRESH] = "tmpfs",   [MOUNT_PTYS] = "devpts",
    [MOUNT_PROC] = "proc", [MOUNT_COVER] = "cover",   [MOUNT_LINK] = "link",
    [MOUNT_TEXT] = "text", [MOUNT_FOLDER] = "folder", [MOUNT_CWD] = "cwd",
    [MOUNT_HOME] = "home"};
static const char *const actions[] = {[CALL_ALLOW] = "allow",
                                      [CALL_ASK] = "warden",
                                      [CALL_DENY] = "deny",
                                      [CALL_PRETEND] = "pretend"};

static const char *rights_words(struct ctx *cx, unsigned rights)
{
    strings names = {0};
    for (enum right right = MAY_READ; right <= MAY_CONNECT; right <<= 1)
        if (rights & right)
            PUSH(cx, names, right_name(right));
    return joined(cx, &names, ",");
}

static void add_row(struct ctx *cx, cJSON *table, const struct variable *cells)
{
    cJSON *row = json_append_object(table);
    for (; cells->name; cells++)
        json_add_text(cx, row, cells->name, cells->value);
}
#define ROW(cx, table, ...) add_row(cx, table, (const struct variable[]){__VA_ARGS__, {0}})

static void add_files(struct ctx *cx, cJSON *steps, const struct plan *plan)
{
    cJSON *rules = cJSON_AddArrayToObject(steps, "rules");
    EACH (rule, plan->rules.table)
        ROW(cx, rules, {"effect", effects[rule->effect]},
            {"rights", rights_words(cx, rule->rights)}, {"path", rule->path},
            {"layer", rule->origin.layer}, {"key", rule->origin.key});
    cJSON *patterns = cJSON_AddArrayToObject(steps, "patterns");
    EACH (glob, plan->rules.globs)
        ROW(cx, patterns, {"rights", rights_words(cx, glob->rule.rights)},
            {"pattern", glob->rule.path}, {"root", glob->root}, {"layer", glob->rule.origin.layer},
            {"key", glob->rule.origin.key});
    cJSON *linked = cJSON_AddArrayToObject(steps, "denied_files");
    EACH (file, plan->rules.denied_files)
        ROW(cx, linked, {"rights", rights_words(cx, file->rights)}, {"path", file->path});
    cJSON *grants = cJSON_AddArrayToObject(steps, "grants");
    EACH (grant, plan->grants)
        ROW(cx, grants, {"rights", rights_words(cx, grant->rights)}, {"path", grant->path});
    cJSON *mounts = cJSON_AddArrayToObject(steps, "mounts");
    EACH (mount, plan->mounts) {
        const char *flags = format(cx, "%s%s%s", mount->writable ? "rw" : "ro",
                                   mount->mappable ? "" : ",noexec", mount->devices ? ",dev" : "");
        bool elsewhere = mount->source && !streq(mount->source, mount->path);
        ROW(cx, mounts, {"kind", mount_kinds[mount->kind]},
            {"flags", mount->kind <= MOUNT_FRESH ? flags : NULL}, {"path", mount->path},
            {"source", elsewhere ? mount->source : NULL});
    }
}

static void add_process(struct ctx *cx, cJSON *steps, const struct plan *plan)
{
    cJSON *calls = cJSON_AddArrayToObject(steps, "calls");
    for (size_t i = 0; i < CALL_GROUPS; i++)
        if (plan->calls[i].action != CALL_PASS)
            ROW(cx, calls, {"action", actions[plan->calls[i].action]}, {"group", groups[i]},
                {"rule", plan->calls[i].rule});
    cJSON *parts = cJSON_AddArrayToObject(steps, "parts");
    const struct {
        bool used;
        const char *name;
    } all[] = {{plan->warden, "warden"},
               {plan->listener, "listener"},
               {plan->guard, "guard"},
               {plan->read_traps, "read-guard"},
               {plan->guard && plan->policy->undo, "journal"},
               {plan->stay_parent, "stay-parent"},
               {plan->proxy, "proxy"},
               {plan->own_network, "own-network"},
               {plan->own_proc, "own-proc"},
               {plan->unix_sockets, "unix-sockets"},
               {plan->scope_signals, "signal-scope"}};
    EACH_OF (part, all)
        if (part->used)
            ROW(cx, parts, {"name", part->name});
    cJSON *names = cJSON_AddArrayToObject(steps, "environment");
    /* Any port will do, as no value is shown. */
    for (char **entry = plan_environment(cx, plan, policy_allows_hosts(plan->policy)); *entry;
         entry++)
        ROW(cx, names, {"name", substring(cx, *entry, strcspn(*entry, "="))});
}

static void say_table(struct ctx *cx, const cJSON *table)
{
    if (table->child)
        say(TONE_HEADING, "%s", table->string);
    for (const cJSON *row = table->child; row; row = row->next) {
        strings cells = {0};
        for (const cJSON *cell = row->child; cell; cell = cell->next)
            if (cell->valuestring && *cell->valuestring)
                PUSH(cx, cells, cell->valuestring);
        say(TONE_PLAIN, "  %s", joined(cx, &cells, "  "));
    }
}

/* Standard output holds the profile alone. */
static enum answer lower_to_seatbelt(struct ctx *cx, const struct planned *p, bool json)
{
    const char *profile = seatbelt_profile(cx, &p->plan);
    if (json) {
        cJSON *answer = describe_plan(cx, p);
        json_add(answer, "profile", cJSON_CreateString(profile));
        say_json(cx, answer);
    } else {
        (void)fputs(profile, stdout);
        EACH (gap, p->plan.shortfalls)
            remark("%s: %s: %s: %s", gap->support == SUPPORT_GAP ? "gap" : "not enforced", gap->id,
                   gap->subject, gap->reason);
    }
    return p->plan.gaps ? ANSWER_NO : ANSWER_YES;
}

enum answer cagectl_lower(struct ctx *cx, struct cagectl_options *options)
{
    struct planned p;
    if (!plan_as_launched(cx, options, &p))
        return ANSWER_BAD_INPUT;
    if (p.plan.facts->macos)
        return lower_to_seatbelt(cx, &p, options->json);
    cJSON *answer = describe_plan(cx, &p), *steps = cJSON_AddObjectToObject(answer, "plan");
    add_files(cx, steps, &p.plan);
    add_process(cx, steps, &p.plan);
    if (options->json)
        say_json(cx, answer);
    else {
        say(TONE_HEADING, "%s", host_words(cx, p.plan.facts));
        say_shortfalls(&p.plan);
        for (const cJSON *table = steps->child; table; table = table->next)
            say_table(cx, table);
    }
    return p.plan.gaps ? ANSWER_NO : ANSWER_YES;
}
