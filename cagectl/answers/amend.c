#include "cagectl/answers/amend.h"

#include "base/path.h"
#include "base/text.h"
#include "cagectl/answers/withhold.h"
#include "darwin/macos.h"
#include "plan/plan.h"
#include "policy/allow.h"
#include "rules/homes.h"
#include "rules/may.h"
#include "rules/rights.h"

enum { MOST_STEPS = 12 };

static const struct form {
    const char *section, *key, *option;
    const char *setting; /* in JSON; NULL for a list */
} forms[] = {
    [AMEND_READ] = {"fs", "read", "--read", NULL},
    [AMEND_WRITE] = {"fs", "write", "--write", NULL},
    [AMEND_EXEC] = {"fs", "exec", "--exec", NULL},
    [AMEND_SOCKET] = {"ipc", "unix_sockets", "--socket", NULL},
    [AMEND_HOST] = {"net", "allow", "--allow-host", NULL},
    [AMEND_HOST_PORT] = {"net", "host_ports", "--host-port", NULL},
    [AMEND_TMP] = {"fs", "tmp", NULL, "true"},
    [AMEND_SHM] = {"ipc", "shm", NULL, "true"},
    [AMEND_PTY] = {"ipc", "pty", NULL, "true"},
    [AMEND_SYSV] = {"ipc", "sysv", NULL, "true"},
    [AMEND_FORK] = {"process", "fork", NULL, "true"},
    [AMEND_TTY] = {NULL, "tty", NULL, "\"inherit\""},
    [AMEND_EXEC_MODE] = {"process", "exec", NULL, "\"granted\""},
    [AMEND_WAIVER] = {NULL, "waive", "--waive", NULL},
    [AMEND_ACCEPT] = {NULL, "accept", "--accept", NULL},
    [AMEND_REMOVAL] = {0},
};

const char *amendment_key(struct ctx *cx, const struct amendment *a)
{
    const struct form *form = &forms[a->kind];
    if (a->kind == AMEND_REMOVAL)
        return a->removed.key;
    return form->section ? format(cx, "%s.%s", form->section, form->key) : form->key;
}

static const char *argument(struct ctx *cx, const struct amendment *a)
{
    return a->kind == AMEND_WAIVER ? format(cx, "%s=%s", class_info[a->class].name, a->text)
                                   : a->text;
}

const char *amendment_words(struct ctx *cx, const struct amendment *a)
{
    const char *key = amendment_key(cx, a), *setting = forms[a->kind].setting;
    if (a->kind == AMEND_REMOVAL)
        return format(cx, "remove %s from %s", key, a->removed.layer);
    return setting ? format(cx, "set %s to %s", key, setting)
                   : format(cx, "add %s to %s", argument(cx, a), key);
}

const char *amendment_option(struct ctx *cx, const struct amendment *a)
{
    const char *option = forms[a->kind].option;
    return option ? format(cx, "%s %s", option, shell_word(cx, argument(cx, a))) : NULL;
}

static cJSON *put(cJSON *object, const char *key, cJSON *item)
{
    if (!cJSON_ReplaceItemInObjectCaseSensitive(object, key, item))
        json_add(object, key, item);
    return item;
}

static cJSON *value_of(const struct amendment *a)
{
    if (a->kind == AMEND_HOST_PORT)
        return cJSON_Parse(a->text);
    if (a->kind != AMEND_WAIVER)
        return cJSON_CreateString(a->text);
    cJSON *waiver = cJSON_CreateObject();
    json_add(waiver, "class", cJSON_CreateString(class_info[a->class].name));
    json_add(waiver, "path", cJSON_CreateString(a->text));
    return waiver;
}

void amendment_write(cJSON *document, const struct amendment *a, cJSON *item)
{
    const struct form *form = &forms[a->kind];
    if (!form->key)
        return;
    /* "net" may be a word, which a list of hosts then replaces. */
    cJSON *parent = form->section ? cJSON_GetObjectItem(document, form->section) : document;
    bool is_public = cJSON_IsString(parent) && streq(parent->valuestring, "public");
    if (!cJSON_IsObject(parent))
        parent = put(document, form->section, cJSON_CreateObject());
    if (is_public)
        json_add(parent, "public", cJSON_CreateTrue());
    if (form->setting) {
        put(parent, form->key, cJSON_Parse(form->setting));
        return;
    }
    cJSON *list = cJSON_GetObjectItem(parent, form->key);
    json_add(list ? list : put(parent, form->key, cJSON_CreateArray()), NULL,
             item ? item : value_of(a));
}

static void remove_rule(struct policy *policy, struct origin origin)
{
    size_t kept = 0;
    EACH (rule, policy->rules)
        if (rule->origin.kind != origin.kind || !streq(rule->origin.key, origin.key) ||
            !streq(rule->origin.layer, origin.layer))
            policy->rules.at[kept++] = *rule;
    policy->rules.n = kept;
}

bool plan_amended(struct ctx *cx, const struct policy *bound, const struct facts *facts,
                  const amendments *changes, struct plan *plan)
{
    struct policy *changed = alloc(cx, 1, sizeof *changed);
    *changed = policy_copy(cx, bound);
    cJSON *layer = policy_document(cx);
    EACH (change, *changes) {
        amendment_write(layer, change, NULL);
        if (change->kind == AMEND_REMOVAL)
            remove_rule(changed, change->removed);
    }
    struct rules rules;
    return policy_add_json(cx, changed, "the change", layer) &&
           rules_gather(cx, changed, facts, &rules) &&
           (facts->macos ? lower_macos : plan_lower)(cx, &rules, plan);
}

static bool is_same(struct ctx *cx, const struct amendment *a, const struct amendment *b)
{
    if (a->kind != b->kind)
        return false;
    if (a->kind <= AMEND_HOST_PORT)
        return streq(a->text, b->text);
    return streq(amendment_words(cx, a), amendment_words(cx, b));
}

static bool add_new(struct ctx *cx, amendments *changes, struct amendment change)
{
    EACH (earlier, *changes)
        if (is_same(cx, earlier, &change))
            return false;
    PUSH(cx, *changes, change);
    return true;
}

/* A change that is there already has not removed the obstacle. */
static bool try_change(struct ctx *cx, const struct decision *d, amendments *changes,
                       struct amendment change)
{
    return add_new(cx, changes, change) || fail(cx, "no-change", "%s", d->reason);
}

bool amend_gaps(struct ctx *cx, const struct plan *plan, amendments *changes)
{
    bool added = false;
    EACH (gap, plan->shortfalls)
        if (gap->support == SUPPORT_GAP && gap->accept != ACCEPT_NONE)
            added |= add_new(cx, changes,
                             (struct amendment){AMEND_ACCEPT, .text = accept_names[gap->accept]});
    return added;
}

bool is_too_wide(struct ctx *cx, const struct facts *facts, const char *path)
{
    return holds_a_home(cx, facts, path) || streq(path, "/dev") || streq(path, "/proc") ||
           streq(path, "/sys");
}

static const char *if_meant(struct ctx *cx, const struct amendment *change)
{
    const char *option = amendment_option(cx, change);
    return format(cx, "if you mean to allow it, %s",
                  option ? format(cx, "add %s", option) : amendment_words(cx, change));
}

/* Whether a run could make `path` lead elsewhere, and so move a grant of it. */
static bool passes_writable_folder(struct ctx *cx, const struct plan *plan, const char *path)
{
    while (!streq(path, "/")) {
        path = path_parent(cx, path);
        const char *folder = real_path(cx, plan->facts->view, path);
        if (rules_may(cx, &plan->rules, MAY_WRITE, folder).allowed)
            return true;
    }
    return false;
}

static bool grant_path(struct ctx *cx, const struct plan *plan, const struct decision *d,
                       bool only_grants, amendments *changes)
{
    const struct facts *facts = plan->facts;
    enum amendment_kind kind = (enum amendment_kind)rule_kind_for(d->query.right);
    const struct query *query = &d->query;
    const char *real = d->real, *asked = path_clean(cx, query->path);
    if (query->right == MAY_WRITE) {
        real = nearest_existing(cx, facts->view, query->entry ? path_parent(cx, real) : real);
        while (!streq(asked, "/") && !streq(real_path(cx, facts->view, asked), real))
            asked = path_parent(cx, asked);
    }
    if (facts->view->look(real).type < NODE_FILE)
        return fail(cx, "no-change", "%s does not exist, or cannot be reached", real);
    if (is_too_wide(cx, facts, real))
        return fail(cx, "no-change", "that takes a grant of all of %s; use a folder of its own",
                    real);
    const char *reason = only_grants ? reason_to_withhold(cx, plan, query, real) : NULL;
    if (reason) {
        struct amendment withheld = {kind, .text = real};
        return fail(cx, "no-change", "%s %s; %s", real, reason, if_meant(cx, &withheld));
    }
    /* A rule brings the links that it leads through into the run's view. */
    struct amendment change = {kind, .text = real};
    bool may_lack_links = facts->features & (HAS_NAMESPACES | HAS_LISTENER);
    if (may_lack_links && streq(real_path(cx, facts->view, asked), real))
        change.text = asked;
    if (only_grants && passes_writable_folder(cx, plan, asked))
        change.text = real;
    return try_change(cx, d, changes, change);
}

bool switch_for_device(const char *path, enum amendment_kind *kind)
{
    if (streq(path, "/dev/tty"))
        *kind = AMEND_TTY;
    else if (streq(path, "/dev/ptmx") || path_within(path, "/dev/pts"))
        *kind = AMEND_PTY;
    else if (path_within(path, "/dev/shm"))
        *kind = AMEND_SHM;
    else
        return false;
    return true;
}

static bool grant(struct ctx *cx, const struct plan *plan, const struct decision *d,
                  bool only_grants, amendments *changes)
{
    const struct facts *facts = plan->facts;
    const struct host_entry *host = &d->query.host;
    struct amendment change = {AMEND_HOST, .text = host->text};
    if (!d->query.path) {
        if (host_is_loopback(host))
            change = (struct amendment){AMEND_HOST_PORT, .text = format(cx, "%d", host->port)};
    } else if (switch_for_device(d->real, &change.kind))
        return try_change(cx, d, changes, change);
    else if (facts->features & (HAS_NAMESPACES | HAS_LISTENER) && d->query.right == MAY_WRITE &&
             streq(nearest_existing(cx, facts->view, d->real), "/tmp"))
        change.kind = AMEND_TMP;
    else
        return grant_path(cx, plan, d, only_grants, changes);
    return try_change(cx, d, changes, change);
}

const char *first_gap(struct ctx *cx, const struct plan *plan)
{
    EACH (gap, plan->shortfalls)
        if (gap->support == SUPPORT_GAP)
            return format(cx, "%s (%s)", gap->id, gap->reason);
    return "";
}

/* Takes back the rule, class or setting that denies it. */
static bool undo(struct ctx *cx, const struct decision *d, bool only_grants, amendments *changes)
{
    struct amendment change = {AMEND_EXEC_MODE, d->real, d->class, d->origin};
    bool is_written = d->origin.kind == ORIGIN_USER || d->origin.kind == ORIGIN_PRESET;
    if (d->obstacle == OBSTACLE_CLASS) {
        change.kind = AMEND_WAIVER;
        change.text = d->class == CLASS_PROCESS_ACCESS ? "/proc" : d->denied_at;
    } else if (d->obstacle == OBSTACLE_RULE && is_written) {
        change.kind = AMEND_REMOVAL;
    } else if (d->obstacle != OBSTACLE_EXEC_NEVER) {
        return fail(cx, "no-change", "%s%s", d->reason, d->origin.layer ? " by the launcher" : "");
    }
    if (!only_grants)
        return try_change(cx, d, changes, change);
    return fail(cx, "no-change", "%s; %s", d->reason, if_meant(cx, &change));
}

bool amend_unplanned(struct ctx *cx, const struct plan *plan, struct query query,
                     amendments *changes)
{
    struct decision d = explain(cx, plan, query);
    if (d.obstacle != OBSTACLE_GRANT)
        return fail(cx, "no-change", "%s", d.reason);
    return grant(cx, plan, &d, true, changes);
}

bool amend_further(struct ctx *cx, const struct policy *bound, struct plan *plan,
                   struct query query, bool only_grants, amendments *changes)
{
    bool had_gaps = plan->gaps;
    for (int step = 0; step < MOST_STEPS; step++) {
        struct decision d = explain(cx, plan, query);
        if (!d.obstacle)
            return true;
        if (d.obstacle == OBSTACLE_GAPS) {
            /* Nobody is advised to give up a protection in order to gain a right. */
            if (only_grants || !had_gaps || !amend_gaps(cx, plan, changes))
                return fail(cx, "no-change", "%s the gap %s",
                            had_gaps ? "nothing accepts" : "granting it would open",
                            first_gap(cx, plan));
        } else if (d.obstacle == OBSTACLE_GRANT) {
            if (!grant(cx, plan, &d, only_grants, changes))
                return false;
        } else if (!undo(cx, &d, only_grants, changes))
            return false;
        if (!plan_amended(cx, bound, plan->facts, changes, plan))
            return false;
    }
    return fail(cx, "no-change", "it takes more than %d changes", MOST_STEPS);
}

bool amend_to_allow(struct ctx *cx, const struct plan *plan, struct query query, bool only_grants,
                    amendments *changes)
{
    struct plan now = *plan;
    return amend_further(cx, plan->policy, &now, query, only_grants, changes);
}
