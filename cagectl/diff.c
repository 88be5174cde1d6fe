/* cagectl diff: what loosens and what tightens from one policy to another. */
#include "cagectl.h"

#include "cagectl/answers/diff.h"
#include "policy/schema.h"
#include "target.h"

struct side {
    struct plan plan;
    struct policy written;
};

/* Binds a slot that is still free to `prefix` and its own name, in "${}". */
static void bind_free_slot(struct ctx *cx, struct bindings *bindings, const char *prefix,
                           const char *path)
{
    const char *name = path ? slot_name(cx, path) : NULL;
    if (!name || slot_binding(bindings, name))
        return;
    if (streq(name, "repository") && bindings->default_workspace)
        return;
    PUSH(cx, bindings->slots, {name, format(cx, "%s${%s}", prefix, name)});
}

static bool bind_loosely(struct ctx *cx, const struct prepared *p, bool with_defaults,
                         const char *prefix, struct policy *bound)
{
    struct bindings bindings =
        with_defaults ? p->bindings : (struct bindings){.home = p->bindings.home};
    bindings.slots = (variables){0};
    struct policy policy = p->policy;
    policy.env.set = (variables){0};
    EACH (slot, p->bindings.slots)
        PUSH(cx, bindings.slots, *slot);
    EACH (rule, policy.rules)
        bind_free_slot(cx, &bindings, prefix, rule->path);
    EACH (waiver, policy.waivers)
        bind_free_slot(cx, &bindings, prefix, waiver->path);
    if (policy.home.kind == HOME_PROJECT)
        bind_free_slot(cx, &bindings, prefix, "${workspace}");
    return policy_bind(cx, &policy, &bindings, bound);
}

static bool read_side(struct ctx *cx, const struct cagectl_options *options, const char *operand,
                      const struct side *earlier, struct side *side)
{
    struct options launch = options->launch;
    const char *preset = after(operand, "preset:");
    if (preset)
        PUSH(cx, launch.presets, preset);
    launch.policy_file = preset ? NULL : operand;
    launch.needs_t1 = false;
    struct source source;
    struct facts user;
    struct prepared p;
    if (!source_read(cx, &launch, &source) || !probe_target(cx, options, &user))
        return false;
    if (!prepare_unbound(cx, &launch, &source, &user, &p))
        return false;
    /* For the plan, a free slot is a place where nothing can exist. */
    struct policy bound;
    if (!bind_loosely(cx, &p, false, "", &side->written) ||
        !bind_loosely(cx, &p, true, "/dev/null/", &bound))
        return false;
    side->written.env.set = p.policy.env.set;
    bound.home = (struct policy){0}.home; /* it is compared as it is written */
    EACH (rule, bound.rules)
        rule->optional = true;
    /* What the launcher adds for itself is no difference between two policies. */
    struct facts facts = p.facts;
    facts.own_files = facts.programs = facts.credential_files = (strings){0};
    facts.policy_file = facts.connector = NULL;
    if (earlier)
        facts.unique_name = earlier->plan.facts->unique_name;
    if (!plan_policy(cx, launch.ceiling, &bound, &facts, &side->plan))
        return false;
    side->plan.gaps = 0; /* it is compared as if it ran */
    return true;
}

static void add_differences(struct ctx *cx, cJSON *array, const differences *list)
{
    EACH (difference, *list) {
        cJSON *item = json_append_object(array);
        json_add_text(cx, item, "key", difference->key);
        json_add_text(cx, item, "subject", difference->subject);
        json_add_text(cx, item, "path", difference->place);
        cJSON_AddBoolToObject(item, "certain", difference->certain);
    }
}

static void say_differences(const differences *list, bool loosens)
{
    EACH (d, *list) {
        const char *verb = loosens ? "loosen" : "tighten";
        const char *change = d->lifted == loosens ? "no longer" : "now";
        enum tone tone = loosens ? TONE_BAD : TONE_GOOD;
        if (d->certain)
            say(tone, "%ss: %s: %s %s", verb, d->key, change, d->subject);
        else
            say(tone, "may %s: %s: %s %s", verb, d->key, change, d->subject);
    }
}

enum answer cagectl_diff(struct ctx *cx, struct cagectl_options *options)
{
    if (options->launch.presets.n || options->launch.policy_fd >= 0)
        return bad_input(cx, "usage", "diff takes two operands, each a file or preset:NAME");
    struct side old = {0}, new = {0};
    if (!read_side(cx, options, options->operands.at[0], NULL, &old) ||
        !read_side(cx, options, options->operands.at[1], &old, &new))
        return ANSWER_BAD_INPUT;
    struct diff_side from = {&old.written, &old.plan}, to = {&new.written, &new.plan};
    differences looser = diff_loosened(cx, from, to), tighter = diff_loosened(cx, to, from);
    if (options->json) {
        cJSON *answer = json_object(cx);
        add_differences(cx, cJSON_AddArrayToObject(answer, "loosens"), &looser);
        add_differences(cx, cJSON_AddArrayToObject(answer, "tightens"), &tighter);
        say_json(cx, answer);
    } else {
        say_differences(&looser, true);
        say_differences(&tighter, false);
        if (!looser.n && !tighter.n)
            say(TONE_PLAIN, "The policies allow the same.");
    }
    return looser.n ? ANSWER_NO : ANSWER_YES;
}
