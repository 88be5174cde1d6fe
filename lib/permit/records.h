/* A store's text, record by record. The tree of a whole store takes many times the memory of its
 * text, and half of the time to check it would go to page faults. */
#pragma once

#include "permit/store.h"

/* Of a record with its key, in the text. */
struct span {
    long long start, length;
};
typedef VEC(struct span) spans;

/* The members of the one object or array at the second level; none if there are more such. The text
 * is not checked. */
spans records_split(struct ctx *cx, const char *text);

/* The first whose key is `id`, written with no escape; or NULL. */
const struct span *records_find(const char *text, spans records, const char *id);

/* True only if store_parse would take the text for a durable store of these records. There must be
 * at least one. */
bool records_are_sound(const char *text, spans records);

/* A durable store of this one record. */
bool record_parse(struct ctx *cx, const char *record, size_t length, struct store *store);
