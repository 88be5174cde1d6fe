/* What the tests of lib/policy share. In their documents, ' stands for ". */
#pragma once

#include "base/text.h"
#include "policy/policy.h"

#include <criterion/criterion.h>

static inline const char *requote(struct ctx *cx, const char *text)
{
    char *copy = format(cx, "%s", text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static inline const char *document(struct ctx *cx, const char *members)
{
    return requote(cx, format(cx, "{'version':1%s%s}", *members ? "," : "", members));
}

static inline bool try_layer(struct ctx *cx, struct policy *policy, const char *members)
{
    const char *text = document(cx, members);
    return policy_add_text(cx, policy, "p.json", text, strlen(text));
}

static inline void add_layer(struct ctx *cx, struct policy *policy, const char *members)
{
    cr_assert(try_layer(cx, policy, members), "%s", cx->error.message);
}

static inline struct policy parsed(struct ctx *cx, const char *members)
{
    struct policy policy = {0};
    add_layer(cx, &policy, members);
    return policy;
}

static inline const char *canonical(struct ctx *cx, const struct policy *policy)
{
    return json_print(cx, policy_canonical(cx, policy), false);
}

static inline void expect_form(struct ctx *cx, const struct policy *policy, const char *members)
{
    const char *found = canonical(cx, policy), *wanted = document(cx, members);
    cr_expect(streq(found, wanted), "found %s, wanted %s", found, wanted);
}

static inline void expect_error(struct ctx *cx, const char *code, const char *part)
{
    cr_assert_not_null(cx->error.code);
    cr_expect_str_eq(cx->error.code, code);
    cr_expect(strstr(cx->error.message, requote(cx, part)), "no <%s> in <%s>", part,
              cx->error.message);
}
