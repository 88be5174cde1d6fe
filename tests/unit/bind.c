#include "policy_support.h"

static struct bindings with_slot(struct ctx *cx, const char *name, const char *value)
{
    struct bindings bindings = {.home = "/home/u", .default_workspace = "/w"};
    PUSH(cx, bindings.slots, {name, value});
    return bindings;
}

static struct policy bound_to(struct ctx *cx, const char *members, struct bindings bindings)
{
    struct policy policy = parsed(cx, members), bound;
    const char *before = canonical(cx, &policy);
    cr_assert(policy_bind(cx, &policy, &bindings, &bound), "%s", cx->error.message);
    cr_assert_str_eq(canonical(cx, &policy), before, "binding changed the original");
    return bound;
}

static void expect_refusal(const char *members, const char *code, const char *message)
{
    CTX(cx);
    struct policy policy = parsed(&cx, members), bound;
    cr_assert_not(policy_bind(&cx, &policy, &(struct bindings){0}, &bound));
    expect_error(&cx, code, message);
}

Test(bind, home_workspace_and_slots_become_absolute)
{
    CTX(cx);
    struct policy bound = bound_to(&cx,
                                   "'fs':{'read':['~','a','${o}/b','/${o}']},"
                                   "'waive':[{'class':'secrets','path':'~/.aws'},'privilege']",
                                   with_slot(&cx, "o", "/"));
    expect_form(&cx, &bound,
                "'fs':{'read':['/${o}','/b','/home/u','/w/a']},"
                "'waive':['privilege',{'class':'secrets','path':'/home/u/.aws'}]");
    cr_expect_str_eq(bound.workspace, "/w");
}

Test(bind, optional_grants_in_the_repository_vanish_where_it_is_the_workspace)
{
    CTX(cx);
    const char *rules = "'fs':{'read':[{'path':'${repository}/a','optional':true}],"
                        "'write':['.',{'path':'${repository}/.git','optional':true}]}";
    const char *alone = "'fs':{'read':[{'path':'/w/a','optional':true}],'write':['/w']}";
    struct policy bound = bound_to(&cx, rules, with_slot(&cx, "other", "/r"));
    expect_form(&cx, &bound, alone);
    bound = bound_to(&cx, rules, with_slot(&cx, "repository", "/w"));
    expect_form(&cx, &bound, alone);
    cr_expect_null(bound.repository);
    bound = bound_to(&cx, rules, with_slot(&cx, "repository", "/r"));
    cr_expect_eq(bound.rules.n, 3);
    cr_expect_str_eq(bound.repository, "/r");
}

Test(bind, a_granted_workspace_beats_the_default)
{
    CTX(cx);
    struct policy bound = bound_to(&cx, "'fs':{'read':['.']}", with_slot(&cx, "workspace", "/g/"));
    cr_expect_str_eq(bound.workspace, "/g");
    cr_expect_str_eq(bound.rules.at[0].path, "/g");
}

Test(bind, an_unused_workspace_stays_unset)
{
    CTX(cx);
    cr_expect_null(bound_to(&cx, "'extends':'mcp-server'", with_slot(&cx, "o", "/o")).workspace);
}

Test(bind, a_slot_stays_literal_in_a_glob)
{
    CTX(cx);
    struct policy bound =
        bound_to(&cx, "'fs':{'hide':[{'glob':'${o}/*.pem'}]}", with_slot(&cx, "o", "/[a]"));
    cr_expect_str_eq(bound.rules.at[0].path, "/\\[a]/*.pem");
}

Test(bind, values_expand_once_and_escape_again_in_the_canonical_form)
{
    CTX(cx);
    struct bindings bindings = with_slot(&cx, "o", "/${o}");
    struct policy again,
        bound = bound_to(&cx, "'env':{'set':{'A':'x${o}:$${o}:$$${:$B$$','E':''}}", bindings);
    cr_expect_str_eq(bound.env.set.at[0].value, "x/${o}:${o}:$${:$B$$");
    const char *form = "'env':{'set':{'A':'x/$${o}:$${o}:$$${:$B$$','E':''}}";
    expect_form(&cx, &bound, form);
    again = bound_to(&cx, form, bindings);
    expect_form(&cx, &again, form);
    again = policy_copy(&cx, &bound);
    expect_form(&cx, &again, form);
}

Test(bind, what_is_unbound_is_named_with_its_mend)
{
    expect_refusal("'fs':{'read':['${out}']}", "unbound-slot", "p.json: fs.read[0]: the slot");
    expect_refusal("'env':{'set':{'A':'${out}'}}", "unbound-slot", "--grant out=PATH");
    expect_refusal("'extends':'build'", "unbound-slot", "--grant workspace=PATH");
    expect_refusal("'fs':{'hide':['~/a']}", "unbound-slot", "set HOME");
}

Test(bind, an_upstream_needs_an_allowed_host_from_any_layer)
{
    CTX(cx);
    const char *members = "'net':{'upstream':'HTTP://u:P@Proxy:3128/'}";
    expect_refusal(members, "bad-policy", "p.json: net.upstream");
    struct policy policy = parsed(&cx, members), bound;
    add_layer(&cx, &policy, "'net':{'allow':['a']}");
    cr_assert(policy_bind(&cx, &policy, &(struct bindings){0}, &bound));
    cr_expect_str_eq(bound.net.upstream, "http://u:P@proxy:3128");
}

Test(bind, expansion_has_a_limit)
{
    CTX(cx);
    struct bindings bindings = with_slot(&cx, "o", format(&cx, "/%*s", POLICY_MAX_BYTES, ""));
    struct policy policy = parsed(&cx, "'env':{'set':{'A':'${o}${o}'}}"), bound;
    cr_assert_not(policy_bind(&cx, &policy, &bindings, &bound));
    expect_error(&cx, "bad-policy", "2 MiB");
}
