/* Matches a request against grants, and says why none fits. */
#include "base/text.h"
#include "permit/store.h"

enum { MOST_NAMED = 8 };

static strings recorded_settings(struct ctx *cx, const struct permit *permit)
{
    strings lines = {0};
    const cJSON *item;
    cJSON_ArrayForEach (item, permit->settings)
        if (cJSON_IsString(item))
            PUSH(cx, lines, item->valuestring);
    return lines;
}

strings settings_added(struct ctx *cx, const struct request *request, const struct permit *permit)
{
    strings recorded = recorded_settings(cx, permit), added = {0};
    EACH (line, request->settings)
        if (!strings_have(&recorded, reversible(cx, *line)))
            PUSH(cx, added, *line);
    return added;
}

strings settings_lost(struct ctx *cx, const struct request *request, const struct permit *permit)
{
    strings recorded = recorded_settings(cx, permit), asked = {0}, lost = {0};
    EACH (line, request->settings)
        PUSH(cx, asked, reversible(cx, *line));
    EACH (line, recorded)
        if (!strings_have(&asked, *line))
            PUSH(cx, lost, *line);
    return lost;
}

static const char *first_few(struct ctx *cx, const char *title, const strings *items)
{
    const char *text = "";
    for (size_t i = 0; i < items->n && i < MOST_NAMED; i++)
        text = format(cx, "%s%s%s", text, i ? ", " : title, items->at[i]);
    return items->n > MOST_NAMED ? format(cx, "%s and %zu more", text, items->n - MOST_NAMED)
                                 : text;
}

/* The message ends in a command to copy, so a path in it must not read as a sentence. */
static const char *one_word(struct ctx *cx, const char *text)
{
    char *word = alloc(cx, strlen(text) + 1, strlen("\\040")), *end = word;
    for (; *text; text++)
        if (*text == ' ')
            end = stpcpy(end, "\\040");
        else
            *end++ = *text;
    return word;
}

static strings changed_fields(struct ctx *cx, const struct request *request, const struct permit *p)
{
    strings changed = {0};
    for (size_t i = 0; i < FIELDS; i++)
        if (p->fields[i] && !streq(p->fields[i], request->fields[i]))
            PUSH(cx, changed, field_info[i].source);
    return changed;
}

static const char *what_changed(struct ctx *cx, const struct request *request,
                                const struct permit *last)
{
    strings changed = changed_fields(cx, request, last), added = settings_added(cx, request, last);
    EACH (line, added) {
        const char *value = *line + strcspn(*line, " ");
        if (*value++)
            *line = format(cx, "%.*s%s", (int)(value - *line), *line, one_word(cx, value));
    }
    capabilities more = capabilities_beyond(cx, &request->capabilities, &last->approved);
    EACH (c, more)
        if (!is_denial(*c))
            PUSH(cx, added, one_word(cx, capability_text(cx, *c)));
    if (!changed.n)
        PUSH(cx, changed, "where a path leads, or the kept descriptors");
    return format(cx, "%s%s", first_few(cx, "changed since its last approval: ", &changed),
                  first_few(cx, "; it now asks for ", &added));
}

bool store_decide(struct ctx *cx, const struct store *store, const struct request *request,
                  long long now, capabilities *approved)
{
    const char *tool = request->fields[FIELD_TOOL_ID],
               *why = "it has no approval, or that was revoked";
    const struct permit *found = store_find(store, request->id), *last = NULL;
    if (!found) {
        EACH (permit, store->permits)
            if (streq(permit->fields[FIELD_TOOL_ID], tool) &&
                (!last || permit->issued_at >= last->issued_at))
                last = permit;
        why = last ? what_changed(cx, request, last) : why;
    } else if (changed_fields(cx, request, found).n) {
        why = "its record was edited, and no longer matches its request";
    } else if (permit_expired(found, now)) {
        why = "its approval has expired";
    } else {
        *approved = capabilities_meet(cx, &request->capabilities, &found->approved);
        return true;
    }
    return fail(cx, "approval-required", "%s is not approved: %s", tool, why);
}
