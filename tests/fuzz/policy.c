#include "policy/policy.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const char *bytes, size_t length)
{
    CTX(cx);
    struct policy policy = {0}, again = {0}, bound;
    if (!policy_add_text(&cx, &policy, "input", substring(&cx, bytes, length), length)) {
        assert(streq(cx.error.code, "bad-policy"));
        return 0;
    }
    const char *form = json_print(&cx, policy_canonical(&cx, &policy), false);
    assert(policy_add_text(&cx, &again, "canonical form", form, strlen(form)));
    assert(streq(policy_digest(&cx, &policy), policy_digest(&cx, &again)));

    struct bindings bindings = {.home = "/home/user", .default_workspace = "/home/user/project"};
    if (policy_bind(&cx, &policy, &bindings, &bound))
        EACH (rule, bound.rules)
            assert(rule->path[0] == '/');
    return 0;
}
