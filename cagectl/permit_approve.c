/* cagectl permit request and approve: show a request, ask, and issue the grant. */
#include "permit.h"

#include "base/fd.h"
#include "terminal.h"

#include <stdio.h>

static void show(struct ctx *cx, FILE *out, const char *what, const char *meaning)
{
    fprintf(out, "  %-34s %s\n", printable(cx, what), printable(cx, meaning));
}

static void show_capabilities(struct ctx *cx, FILE *out, const char *title,
                              const capabilities *list)
{
    if (list->n)
        fprintf(out, "%s\n", title);
    EACH (c, *list)
        show(cx, out, capability_text(cx, *c), capability_info[c->kind].meaning);
}

/* The names in env.pass share a line, and so do those in env.drop. */
static bool shares_line(const struct permit_setting *first, const struct permit_setting *next)
{
    return first->key && first->key->type == KEY_NAMES && next->key == first->key;
}

static void show_settings(struct ctx *cx, FILE *out, const struct policy *bound,
                          const permit_settings *settings)
{
    if (settings->n)
        fputs("Settings:\n", out);
    for (size_t i = 0; i < settings->n;) {
        const struct permit_setting *first = &settings->at[i++];
        strings words = {0};
        PUSH(cx, words, setting_line(cx, first));
        for (; i < settings->n && shares_line(first, &settings->at[i]); i++)
            PUSH(cx, words, settings->at[i].value);
        show(cx, out, joined(cx, &words, " "), setting_meaning(cx, bound, first).words);
    }
}

static void show_proposal(struct ctx *cx, FILE *out, const struct proposal *p)
{
    const struct permit_request *request = &p->request;
    const struct cagectl_options *options = p->options;
    strings words = {0};
    for (char **word = options->launch.command; *word; word++)
        PUSH(cx, words, shell_word(cx, *word));
    const struct variable facts[] = {
        {"Tool", request->fields[FIELD_TOOL_ID]},
        {"Version", request->fields[FIELD_TOOL_VERSION]},
        {"Command", joined(cx, &words, " ")},
        {"Executable", real_path(cx, &host_view, p->approval.executable.path)},
        {"Its digest", request->fields[FIELD_EXECUTABLE]},
        {"Manifest", options->launch.approval.manifest},
        {"Directory", p->prepared.facts.cwd},
        {"Request", request->id},
        {"Base", p->base ? p->base->id : NULL},
        {"Scope", scope_names[p->terms.scope]},
        {"Expires", time_text(cx, p->terms.expires_at)},
    };
    EACH_OF (fact, facts)
        if (fact->value && *fact->value)
            fprintf(out, "%-11s %s\n", fact->name, printable(cx, fact->value));

    const capabilities *approved = &p->terms.approved;
    capabilities shown =
        p->base ? capabilities_beyond(cx, approved, &p->base->approved) : *approved;
    capabilities withheld = capabilities_beyond(cx, &request->capabilities, approved);
    permit_settings settings = p->base ? settings_added(cx, request, p->base) : request->settings;
    show_capabilities(cx, out, p->base ? "Beyond its base, it may:" : "It may:", &shown);
    show_capabilities(cx, out, "Asked for, and withheld:", &withheld);
    show_settings(cx, out, &p->prepared.bound, &settings);
    strings lost = p->base ? settings_lost(cx, request, p->base) : (strings){0};
    EACH (line, lost)
        show(cx, out, *line, "NO LONGER APPLIES");
}

enum answer permit_request(struct ctx *cx, struct cagectl_options *options)
{
    struct proposal p;
    if (!propose(cx, options, &p))
        return ANSWER_BAD_INPUT;
    if (!options->json) {
        show_proposal(cx, stdout, &p);
        return ANSWER_YES;
    }
    cJSON *answer = request_json(cx, &p.request);
    json_add_text(cx, answer, "request_digest", p.request.id);
    if (p.base) {
        capabilities added = capabilities_beyond(cx, &p.terms.approved, &p.base->approved);
        permit_settings settings = settings_added(cx, &p.request, p.base);
        json_add_text(cx, answer, "base", p.base->id);
        capabilities_write(cx, cJSON_AddObjectToObject(answer, "added"), &added);
        strings lines = setting_lines(cx, &settings);
        json_add_strings(cx, answer, "added_settings", &lines);
    }
    say_json(cx, answer);
    return ANSWER_YES;
}

static enum answer ask(struct ctx *cx, const struct proposal *p)
{
    FILE *terminal = terminal_open(cx);
    if (!terminal)
        return ANSWER_BAD_INPUT;
    show_proposal(cx, terminal, p);
    if (terminal_confirm(terminal, "Approve?"))
        return ANSWER_YES;
    remark("not approved");
    return ANSWER_NO;
}

static bool save(struct ctx *cx, const struct proposal *p)
{
    struct store store;
    OWNED int lock = store_begin(cx, p->store, &store);
    if (lock < 0)
        return false;
    if (p->base && p->base->scope == SCOPE_PERSISTENT && !store_find(&store, p->base->id))
        return fail(cx, "bad-escalation", "the base has been revoked; approve without --base");
    store_put(cx, &store, &p->request, &p->terms);
    return store_write(cx, p->store, &store);
}

enum answer permit_approve(struct ctx *cx, struct cagectl_options *options)
{
    struct proposal p;
    struct store store;
    if (!propose(cx, options, &p))
        return ANSWER_BAD_INPUT;
    bool durable = p.terms.scope == SCOPE_PERSISTENT;
    /* Before anyone is asked in vain. */
    if (durable && !options->yes && !store_read(cx, p.store, &store))
        return ANSWER_BAD_INPUT;
    enum answer answer = options->yes ? ANSWER_YES : ask(cx, &p);
    if (answer != ANSWER_YES)
        return answer;
    if (durable && !save(cx, &p))
        return ANSWER_BAD_INPUT;
    if (durable && !options->json) {
        say(TONE_GOOD, "Approved %s", p.request.id);
        return ANSWER_YES;
    }
    store = store_empty(cx);
    store_put(cx, &store, &p.request, &p.terms);
    say_json(cx, store.document);
    return ANSWER_YES;
}
