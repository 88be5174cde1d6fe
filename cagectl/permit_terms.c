/* From a launch's words to the terms of its approval: subset, ceiling, base, scope and expiry. */
#include "permit.h"

#include "base/path.h"
#include "permit/settings.h"
#include "proxy/allow.h"

#include <time.h>

enum { DAY = 24 * 60 * 60, LONGEST = 3650 * DAY, LAUNCH_SECONDS = 300 };

static bool read_lifetime(struct ctx *cx, const struct options *options, struct permit *terms)
{
    static const struct {
        const char *name;
        long long seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", DAY}};
    const char *scope = options->permit.scope, *text = options->permit.expires;
    while (scope && !streq(scope, scope_names[terms->scope]))
        if (++terms->scope == SCOPES)
            return fail(cx, "usage", "--scope needs persistent, session or launch, not \"%s\"",
                        scope);
    terms->issued_at = time(NULL);
    terms->expires_at = terms->scope == SCOPE_LAUNCH ? terms->issued_at + LAUNCH_SECONDS : -1;
    if (!text)
        return true;
    size_t digits = strspn(text, "0123456789");
    long long count;
    EACH_OF (unit, units)
        if (streq(text + digits, unit->name) &&
            parse_number(substring(cx, text, digits), 1, LONGEST / unit->seconds, &count)) {
            terms->expires_at = terms->issued_at + count * unit->seconds;
            return true;
        }
    return fail(cx, "usage",
                "--expires needs a number and a unit, such as 90s, 15m, 12h or 30d, up to 3650d; "
                "not \"%s\"",
                text);
}

/* What goes with `unwanted`: all that it covers, and all that would imply it. */
static bool falls_with(struct capability unwanted, struct capability c)
{
    if (unwanted.kind == CAN_USE_LOOPBACK || unwanted.kind == CAN_REACH_ALL)
        return c.kind >= CAN_REACH_ALL && c.kind < CAN_FORK;
    if (unwanted.kind == CAN_READ && c.kind <= CAN_EXECUTE)
        c.kind = CAN_READ;
    return c.kind == unwanted.kind && (!*unwanted.value || capability_covers(unwanted, c));
}

static bool read_capability(struct ctx *cx, const struct prepared *p, const char *text,
                            struct capability *c)
{
    size_t length = strcspn(text, "=");
    const char *name = substring(cx, text, length);
    strings names = {0};
    *c = (struct capability){CAPABILITY_KINDS, text + length + (text[length] != 0)};
    for (enum capability_kind kind = 0; kind < CAPABILITY_KINDS; kind++)
        if (!is_denial((struct capability){kind, ""})) {
            PUSH(cx, names, capability_info[kind].name);
            c->kind = streq(name, capability_info[kind].name) ? kind : c->kind;
        }
    if (streq(text, "network"))
        c->kind = CAN_REACH_ALL;
    if (c->kind == CAPABILITY_KINDS)
        return fail(cx, "usage", "--without %s: give NAME or NAME=VALUE, with one of: %s, network",
                    text, joined(cx, &names, ", "));
    if (*c->value && capability_info[c->kind].value == VALUE_PATH) {
        const char *path = after(c->value, "literal:") ? capability_rule(*c).path : c->value;
        if (after(path, "~/") && p->facts.home)
            path = path_join(cx, p->facts.home, path + 2);
        c->value = plan_real_path(cx, &host_view, path_join(cx, p->options->cwd, path));
    }
    return !*c->value || capability_valid(cx, *c) ||
           fail(cx, "usage", "--without %s: %s takes no such value", text, name);
}

static bool host_reaches(struct ctx *cx, struct host_entry entry, struct host_entry target)
{
    if (target.kind == HOST_DOMAIN)
        target =
            (struct host_entry){HOST_NAME, format(cx, "*.%s", target.name), .port = target.port};
    target.port = target.port ? target.port : entry.port;
    return allow_entry(&(struct policy){.net.allow = {&entry, 1, 1}}, &target);
}

/* Whether `c` gives some of `unwanted`, though it may not cover it. */
static bool overlaps(struct ctx *cx, struct capability c, struct capability unwanted)
{
    if (unwanted.kind == CAN_USE_SOCKET && *unwanted.value) /* a writable tree's are reachable */
        return c.kind == CAN_WRITE &&
               (capability_covers(c, (struct capability){CAN_WRITE, unwanted.value}) ||
                path_within(capability_rule(c).path, unwanted.value));
    struct host_entry a, b;
    return c.kind == CAN_REACH_HOST && unwanted.kind == CAN_REACH_HOST && *unwanted.value &&
           host_entry_parse(cx, c.value, &a) && host_entry_parse(cx, unwanted.value, &b) &&
           (host_reaches(cx, a, b) || host_reaches(cx, b, a));
}

static bool leave_out(struct ctx *cx, struct proposal *p, const char *text)
{
    struct capability unwanted;
    if (!read_capability(cx, &p->prepared, text, &unwanted))
        return false;
    capabilities left = {0};
    EACH (c, p->terms.approved)
        if (!falls_with(unwanted, *c))
            PUSH(cx, left, *c);
    bool asked = false;
    EACH (c, p->approval.request.capabilities)
        asked |= falls_with(unwanted, *c) || capability_covers(*c, unwanted);
    if (!asked)
        return fail(cx, "usage",
                    "--without %s: the request has no such capability; see cagectl "
                    "permit request",
                    text);
    if (capabilities_cover(&left, unwanted)) {
        if (unwanted.kind > CAN_WRITE)
            return fail(cx, "usage", "--without %s: a wider capability covers it; leave that out",
                        text);
        PUSH(cx, left, {unwanted.kind == CAN_READ ? CANNOT_TOUCH : CANNOT_WRITE, unwanted.value});
    }
    p->terms.approved = left;
    return true;
}

static bool check_withheld(struct ctx *cx, const struct proposal *p, const char *text)
{
    struct capability unwanted;
    if (!read_capability(cx, &p->prepared, text, &unwanted))
        return false;
    capabilities gone = {0};
    PUSH(cx, gone, unwanted);
    EACH (c, p->approval.request.capabilities)
        if (c->kind == CAN_USE_SOCKET && falls_with(unwanted, *c))
            PUSH(cx, gone, *c);
    EACH (c, p->terms.approved)
        EACH (other, gone)
            if (overlaps(cx, *c, *other))
                return fail(cx, "usage", "--without %s: %s gives it too; leave that out as well",
                            text, capability_text(cx, *c));
    return true;
}

/* A rule can reach what the tree above it does not: a name that is guarded at the top of that
 * tree, or another's terminal under /dev. */
static bool is_kept_from(struct ctx *cx, const struct plan *ceiling, struct capability c)
{
    static const enum right rights[] = {MAY_READ, MAY_WRITE, MAY_EXEC, MAY_CONNECT};
    const char *path = capability_rule(c).path;
    return !plan_may(cx, ceiling, rights[c.kind], path).allowed ||
           (c.kind == CAN_WRITE &&
            plan_may_change(cx, ceiling, CHANGE_PLACE_FILE, path).class == CLASS_TRUST_HANDOFF);
}

static bool cut_to_ceiling(struct ctx *cx, struct prepared *ceiling, capabilities *approved)
{
    capabilities most = capabilities_of(cx, &ceiling->bound, &host_view);
    capabilities both = capabilities_meet(cx, approved, &most), left = {0};
    EACH (rule, ceiling->bound.rules)
        rule->optional = true; /* one ceiling serves many projects */
    struct plan plan = {0};
    EACH (c, both) {
        bool is_part = c->kind <= CAN_USE_SOCKET;
        EACH (named, most)
            is_part &= named->kind != c->kind || !streq(named->value, c->value);
        if (is_part && !plan.policy && !plan_gather(cx, &ceiling->bound, &ceiling->facts, &plan))
            return false;
        if (!is_part || !is_kept_from(cx, &plan, *c))
            PUSH(cx, left, *c);
    }
    *approved = left;
    return true;
}

static bool keep_under_ceiling(struct ctx *cx, const struct options *options, struct proposal *p)
{
    struct options words = *options;
    words.policy_file = options->permit.ceiling;
    words.preset = NULL;
    words.layer = json_object(cx);
    json_add(words.layer, "version", cJSON_CreateNumber(1));
    struct prepared ceiling;
    if (!prepare_policy(cx, &words, &ceiling))
        return false;
    strings beyond = settings_beyond(cx, &p->prepared.bound, &ceiling.bound, &host_view);
    EACH (fd, options->keep)
        PUSH(cx, beyond, format(cx, "--keep-fd %d", *fd));
    if (beyond.n)
        return fail(cx, "beyond-ceiling",
                    "the request goes beyond %s in what cannot be approved in part: %s; change the "
                    "launch, or the ceiling",
                    words.policy_file, joined(cx, &beyond, ", "));
    return cut_to_ceiling(cx, &ceiling, &p->terms.approved);
}

static bool is_unrestricted(struct capability c)
{
    const char *range = c.kind == CAN_REACH_HOST ? strchr(c.value, '/') : NULL;
    return c.kind == CAN_REACH_ALL || streq(c.value, "/") || (range && range[1] == '0');
}

static bool check_additions(struct ctx *cx, const struct proposal *p)
{
    capabilities added = capabilities_beyond(cx, &p->terms.approved, &p->base->approved);
    strings settings = settings_added(cx, &p->approval.request, p->base);
    bool widens = false;
    const char *wide = NULL;
    EACH (c, added) {
        widens |= !is_denial(*c);
        wide = !is_denial(*c) && is_unrestricted(*c) ? capability_text(cx, *c) : wide;
    }
    EACH (line, settings) {
        widens |= !setting_is_restriction(*line);
        wide = setting_is_unrestricted(*line) ? *line : wide;
    }
    if (wide)
        return fail(cx, "bad-escalation",
                    "\"%s\" is unrestricted; name what is needed, or approve the whole launch "
                    "without --base",
                    wide);
    return widens || fail(cx, "bad-escalation",
                          "the request adds nothing to its base, or only denials; approve it "
                          "without --base");
}

/* The base may be in the store or, like a launch's own grant, on a descriptor. */
static bool keep_base(struct ctx *cx, const struct options *options, struct proposal *p)
{
    struct store store;
    if (!approval_read_grants(cx, &p->prepared, p->store, &store) ||
        !(p->base = permit_named(cx, &store, options->permit.base)))
        return false;
    if (permit_expired(p->base, p->terms.issued_at))
        return fail(cx, "bad-escalation", "the base has expired; approve without --base");
    for (size_t i = 0; i < FIELDS; i++)
        if (i != FIELD_CONFIG &&
            !(p->base->fields[i] && streq(p->base->fields[i], p->approval.request.fields[i])))
            return fail(cx, "bad-escalation",
                        "%s changed since the base was approved; approve without --base",
                        field_info[i].source);
    EACH (c, p->base->approved)
        if (is_denial(*c))
            PUSH(cx, p->terms.approved, *c);
        else if (!capabilities_cover(&p->terms.approved, *c))
            return fail(
                cx, "bad-escalation",
                "the base has %s, which this leaves out; keep it, or approve without --base",
                capability_text(cx, *c));
    if (!options->permit.scope)
        p->terms.scope = p->base->scope;
    if (!options->permit.expires && p->base->expires_at >= 0 &&
        (p->terms.expires_at < 0 || p->base->expires_at < p->terms.expires_at))
        p->terms.expires_at = p->base->expires_at;
    return check_additions(cx, p);
}

bool propose(struct ctx *cx, struct options *options, struct proposal *p)
{
    *p = (struct proposal){0};
    options->ceiling.no_namespaces = true; /* nothing is started */
    if (!read_lifetime(cx, options, &p->terms) || !options_take_policy(cx, options))
        return false;
    if (options->operands.n)
        return fail(cx, "usage", "give exactly one of POLICY, --policy-fd and --preset");
    if (!prepare_policy(cx, options, &p->prepared) ||
        !(p->store = approval_store(cx, options, p->prepared.facts.home)))
        return false;
    approval_protect_store(cx, &p->prepared);
    if (!approval_request(cx, &p->prepared, NULL, &p->approval))
        return false;
    p->terms.approved = p->approval.request.capabilities;
    if (options->permit.ceiling && !keep_under_ceiling(cx, options, p))
        return false;
    EACH (text, options->permit.without)
        if (!leave_out(cx, p, *text))
            return false;
    EACH (text, options->permit.without)
        if (!check_withheld(cx, p, *text))
            return false;
    if (options->permit.base && !keep_base(cx, options, p))
        return false;
    capabilities_sort(&p->terms.approved);
    struct policy narrow = p->prepared.bound;
    return policy_narrow(cx, &narrow, &p->prepared.facts, &p->terms.approved);
}
