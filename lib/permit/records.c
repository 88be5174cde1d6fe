#include "permit/records.h"

#include "base/text.h"

#include <stdlib.h>

enum { RECORD_DEPTH = 2 };

/* From the opening quote to the closing one, or NULL. */
static const char *end_of_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1];)
        at += 2;
    return *at == '"' ? at : NULL;
}

spans records_split(struct ctx *cx, const char *text)
{
    spans records = {0};
    const char *start = NULL;
    int depth = 0;
    for (const char *at = text; (at = strpbrk(at, "\"{}[],")); at++) {
        if (*at == '"') {
            if (!(at = end_of_string(at)))
                return (spans){0};
        } else if (*at == '{' || *at == '[') {
            if (++depth != RECORD_DEPTH)
                continue;
            if (start)
                return (spans){0};
            start = at + 1;
        } else {
            if (depth == RECORD_DEPTH) {
                PUSH(cx, records, {start - text, at - start});
                start = at + 1;
            }
            if (*at != ',' && --depth < 0)
                return (spans){0};
        }
    }
    return records;
}

const struct span *records_find(const char *text, spans records, const char *id)
{
    EACH (span, records) {
        const char *record = text + span->start;
        const char *key = after(record + strspn(record, " \t\r\n"), "\"");
        const char *rest = key ? after(key, id) : NULL;
        if (rest && *rest == '"')
            return span;
    }
    return NULL;
}

bool record_parse(struct ctx *cx, const char *record, size_t length, struct store *store)
{
    strings parts = {0};
    PUSH(cx, parts, format(cx, "{\"schema_version\":%d,\"grants\":{", STORE_VERSION));
    PUSH(cx, parts, substring(cx, record, length));
    PUSH(cx, parts, "}}");
    const char *text = joined(cx, &parts, ""); /* format is slow for long text */
    return store_parse(cx, "a record", text, strlen(text), true, store) && store->permits.n == 1;
}

/* The text with only its first record. A store has "grants" at the second level, and this text has
 * nothing else there, so that is where the records lie. */
static bool has_sound_frame(const char *text, spans records)
{
    CTX(cx);
    struct span first = records.at[0], last = records.at[records.n - 1];
    const char *head = substring(&cx, text, (size_t)(first.start + first.length));
    const char *frame = concatenated(&cx, head, text + last.start + last.length);
    struct store store;
    return store_parse(&cx, "a store", frame, strlen(frame), true, &store);
}

bool records_are_sound(const char *text, spans records)
{
    CTX(cx);
    strings ids = {0};
    EACH (span, records) {
        CTX(brief);
        struct store one;
        if (!record_parse(&brief, text + span->start, (size_t)span->length, &one))
            return false;
        PUSH(&cx, ids, format(&cx, "%s", one.permits.at[0].id));
    }
    if (ids.n > 1)
        qsort(ids.at, ids.n, sizeof *ids.at, strings_order);
    for (size_t i = 1; i < ids.n; i++)
        if (streq(ids.at[i - 1], ids.at[i]))
            return false;
    return has_sound_frame(text, records);
}
