#include "cagectl.h"

#include "darwin/macos.h"
#include "launch/approval.h"
#include "target.h"

bool plan_policy(struct ctx *cx, struct ceiling ceiling, const struct policy *bound,
                 const struct facts *facts, struct plan *plan)
{
    struct policy *kept_policy = alloc(cx, 1, sizeof *kept_policy);
    struct facts *kept_facts = alloc(cx, 1, sizeof *kept_facts);
    *kept_policy = *bound;
    *kept_facts = *facts;
    struct rules rules;
    if (!rules_gather(cx, kept_policy, kept_facts, &rules))
        return false;
    if (!is_played(facts)) {
        /* An answer may suggest adding a network. */
        bool servers = wants_servers(bound) || facts->explains;
        struct kernel kernel = probe_host(cx, ceiling, wants_own_network(bound), servers);
        rules = rules_with_kernel(cx, &rules, kernel);
    }
    if (facts->macos)
        return lower_macos(cx, &rules, plan);
    return plan_lower(cx, &rules, plan);
}

static bool make_plan(struct ctx *cx, const struct cagectl_options *options, bool explains,
                      struct planned *p)
{
    const struct options *launch = &options->launch;
    struct facts user;
    if (!source_read(cx, launch, &p->source) || !probe_target(cx, options, &user))
        return false;
    struct prepared prepared;
    if (!prepare_bound(cx, launch, &p->source, &user, &prepared))
        return false;
    struct facts facts = prepared.facts;
    facts.own_files = approval_begin(cx, &prepared).own_files;
    facts.explains = explains;
    return plan_policy(cx, launch->ceiling, &prepared.bound, &facts, &p->plan);
}

bool plan_as_launched(struct ctx *cx, const struct cagectl_options *options, struct planned *p)
{
    return make_plan(cx, options, false, p);
}

bool plan_for_answers(struct ctx *cx, const struct cagectl_options *options, struct planned *p)
{
    return make_plan(cx, options, true, p);
}

/* A Mac that is played has its own spelling of some paths. */
static const char *played_interpreter(struct ctx *cx, const char *path)
{
    static const struct view first_lines = {.read_file = script_interpreter};
    return mac_read_file(cx, &first_lines, path);
}

script_reader *script_reader_for(const struct facts *facts)
{
    return is_played(facts) ? played_interpreter : script_interpreter;
}

const char *host_words(struct ctx *cx, const struct facts *facts)
{
    if (facts->macos)
        return "macOS, Seatbelt";
    return format(cx, "tier %s, Landlock ABI %d", facts->features & HAS_NAMESPACES ? "t1" : "t2",
                  facts->landlock_abi);
}

void say_shortfalls(const struct plan *plan)
{
    static const char *const words[] = {[SUPPORT_APPROXIMATED] = "approximated",
                                        [SUPPORT_DROPPED] = "not enforced",
                                        [SUPPORT_GAP] = "gap"};
    EACH (found, plan->shortfalls) {
        bool gap = found->support == SUPPORT_GAP;
        say(gap ? TONE_BAD : TONE_PLAIN, "  %s: %s: %s: %s", words[found->support], found->id,
            found->subject, found->reason);
        say(TONE_PLAIN, "    lifted by %s", found->remedy);
        if (gap && found->accept != ACCEPT_NONE)
            say(TONE_PLAIN, "    or run with --accept %s", accept_names[found->accept]);
    }
    CTX(brief);
    strings stricter = plan_stricter(&brief, plan);
    EACH (text, stricter)
        say(TONE_PLAIN, "  stricter: %s", *text);
    trap_causes causes = find_trap_causes(&brief, plan);
    EACH (cause, causes) {
        say(TONE_PLAIN, "  reads are trapped: %s: %s", cause->id, cause->reason);
        say(TONE_PLAIN, "    avoided by %s", cause->remedy);
    }
}

cJSON *describe_plan(struct ctx *cx, const struct planned *p)
{
    cJSON *answer = json_object(cx);
    cJSON_AddBoolToObject(answer, "enforceable", !p->plan.gaps);
    describe_cage(cx, answer, &(struct cage){&p->source.policy, &p->plan, NULL}, true);
    describe_shortfalls(cx, cJSON_AddArrayToObject(answer, "gaps"), &p->plan, SUPPORT_GAP, true);
    strings stricter = plan_stricter(cx, &p->plan);
    json_add_strings(cx, answer, "stricter", &stricter);
    cJSON *traps = cJSON_AddArrayToObject(answer, "read_traps");
    trap_causes causes = find_trap_causes(cx, &p->plan);
    EACH (cause, causes) {
        cJSON *item = json_append_object(traps);
        json_add_text(cx, item, "id", cause->id);
        json_add_text(cx, item, "reason", cause->reason);
        json_add_text(cx, item, "remedy", cause->remedy);
    }
    return answer;
}
