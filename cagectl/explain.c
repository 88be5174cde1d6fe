/* cagectl explain: may the command do this, why, and what would let it. */
#include "cagectl.h"

#include "base/path.h"
#include "plan/amend.h"

#include <stdio.h>

static const char not_modelled[] = "file modes, owners, the host's own mounts and security "
                                   "modules, and the loader and libraries of a program";

struct explanation {
    struct query query;
    struct decision decision;
    amendments changes;
    const char *no_change; /* why none was found */
};

static bool read_query(struct ctx *cx, const struct facts *facts, const char *const *words,
                       struct query *query)
{
    const char *target = words[1];
    *query = (struct query){.right = right_named(words[0])};
    if (!query->right)
        return fail(cx, "usage", "unknown operation \"%s\"; use read, write, exec or connect",
                    words[0]);
    if (!*target)
        return fail(cx, "usage", "the target of %s is empty; name a path", words[0]);
    if (query->right == MAY_CONNECT && (!strchr(target, '/') || strstr(target, "://")))
        return (host_parse(cx, target, &query->host) && query->host.port) ||
               fail(cx, "usage", "connect needs HOST:PORT, or a socket's path with a slash in it");
    target = path_expand(cx, facts->home, target);
    query->path = path_clean(cx, path_join(cx, facts->cwd, target));
    return true;
}

static void say_as_json(struct ctx *cx, const struct plan *plan, const struct explanation *e)
{
    const struct decision *d = &e->decision;
    cJSON *answer = json_object(cx);
    json_add_text(cx, answer, "op", right_name(e->query.right));
    json_add_text(cx, answer, "target", e->query.path ? e->query.path : e->query.host.text);
    cJSON_AddBoolToObject(answer, "allowed", !d->obstacle);
    json_add_text(cx, answer, "path", d->real);
    json_add_text(cx, answer, "rule", d->origin.key);
    json_add_text(cx, answer, "layer", d->origin.layer);
    json_add_text(cx, answer, "reason", d->reason);
    json_add_text(cx, answer, "caveat", d->caveat);
    cJSON *changes = cJSON_AddArrayToObject(answer, "changes");
    EACH (change, e->changes) {
        cJSON *item = json_append_object(changes);
        json_add_text(cx, item, "key", amendment_key(cx, change));
        json_add_text(cx, item, "words", amendment_words(cx, change));
        json_add_text(cx, item, "option", amendment_option(cx, change));
    }
    json_add_text(cx, answer, "no_change", e->no_change);
    json_add_text(cx, answer, "tier", tier_name(plan));
    json_add_text(cx, answer, "not_modelled", not_modelled);
    puts(json_print(cx, answer, false));
}

static void say_in_words(struct ctx *cx, const struct explanation *e)
{
    const struct decision *d = &e->decision;
    say(d->obstacle ? TONE_BAD : TONE_GOOD, "%s: %s %s", d->obstacle ? "denied" : "allowed",
        right_name(e->query.right), e->query.path ? e->query.path : e->query.host.text);
    if (d->real && !streq(d->real, d->query.path))
        say(TONE_PLAIN, "  leads to: %s", d->real);
    say(TONE_PLAIN, "  because: %s", d->reason);
    say(TONE_PLAIN, "  rule: %s%s", d->origin.key,
        d->origin.layer ? format(cx, " (%s)", d->origin.layer) : "");
    if (d->caveat)
        say(TONE_PLAIN, "  note: %s", d->caveat);
    EACH (change, e->changes) {
        const char *option = amendment_option(cx, change);
        say(TONE_PLAIN, "  %s: %s%s", change == e->changes.at ? "to allow it" : "and",
            amendment_words(cx, change), option ? format(cx, ", or run with %s", option) : "");
    }
    if (e->no_change)
        say(TONE_PLAIN, "  no narrow change allows it: %s", e->no_change);
}

static bool answer_query(const struct prepared *p, struct query query)
{
    CTX(cx);
    struct explanation e = {query, explain(&cx, &p->plan, query), {0}, NULL};
    if (p->options->needs_t1 && !p->plan.t1)
        e.no_change = "this host has no tier t1";
    else if (e.decision.obstacle && !amend_to_allow(&cx, &p->plan, query, false, &e.changes)) {
        e.changes.n = 0;
        e.no_change = cx.error.message;
    }
    if (p->options->json)
        say_as_json(&cx, &p->plan, &e);
    else
        say_in_words(&cx, &e);
    return !e.decision.obstacle;
}

enum answer cagectl_explain(struct ctx *cx, struct options *options)
{
    if (options->operands.n % 2)
        return bad_input(cx, "usage",
                         "each operation needs one target, as in: explain POLICY read FILE");
    struct prepared p;
    if (!plan_for_answers(cx, options, &p))
        return ANSWER_BAD_INPUT;
    size_t count = options->operands.n / 2;
    struct query *queries = alloc(cx, count, sizeof *queries);
    for (size_t i = 0; i < count; i++)
        if (!read_query(cx, &p.facts, options->operands.at + 2 * i, &queries[i]))
            return ANSWER_BAD_INPUT;
    bool allowed = true;
    for (size_t i = 0; i < count; i++)
        allowed &= answer_query(&p, queries[i]);
    if (!options->json)
        say(TONE_PLAIN, "For %s. Not modelled: %s.", host_words(cx, &p.facts), not_modelled);
    return allowed ? ANSWER_YES : ANSWER_NO;
}
