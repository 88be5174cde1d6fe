#include "base/path.h"
#include "cagectl/trust/trust.h"
#include "rules/globs.h"
#include "rules/handoff.h"

static bool add_workspace(struct ctx *cx, const char *workspace, struct protection *protection)
{
    struct options *options = alloc(cx, 1, sizeof *options);
    *options = options_default(cx, "cagectl");
    PUSH(cx, options->presets, "agent-workspace");
    options->cwd = workspace;
    PUSH(cx, options->slots, {"workspace", workspace});
    struct prepared *prepared = alloc(cx, 1, sizeof *prepared);
    struct rules rules;
    if (!prepare_policy(cx, options, prepared) ||
        !rules_gather(cx, &prepared->bound, &prepared->facts, &rules))
        return false;
    add_class_patterns(cx, &rules);
    PUSH(cx, protection->of_workspaces, rules);
    return true;
}

bool find_protection(struct ctx *cx, const char *top, const char *cwd, struct protection *found)
{
    *found = (struct protection){0};
    if (!add_workspace(cx, top, found))
        return false;
    if (streq(cwd, top) || add_workspace(cx, cwd, found))
        return true;
    return streq(cx->error.code, "hard-deny"); /* no run has that folder as its workspace */
}

bool is_protected(const struct protection *protection, const char *path)
{
    CTX(cx);
    EACH (rules, protection->of_workspaces) {
        struct verdict verdict = rules_may(&cx, rules, MAY_WRITE, path);
        if (!verdict.allowed && verdict.class == CLASS_TRUST_HANDOFF)
            return handoff_causes(&cx, rules, path).git_folder.handoff != HANDOFF_INSIDE;
    }
    return false;
}
