#include "permit/store.h"

#include "base/fd.h"
#include "base/text.h"
#include "permit/private.h"

const char *const scope_names[] = {"persistent", "session", "launch"};

static cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static bool has_text(const cJSON *object, const char *key, const char *text)
{
    const char *found = cJSON_GetStringValue(member(object, key));
    return found && streq(found, text);
}

static bool read_time(const cJSON *item, long long *seconds)
{
    bool fits = cJSON_IsNumber(item) && item->valuedouble >= 0 && item->valuedouble < 1e11;
    *seconds = fits ? (long long)item->valuedouble : -1;
    return fits;
}

/* Returns the name of the member that is wrong, or NULL. */
static const char *read_record(struct ctx *cx, const cJSON *record, bool durable, struct permit *p)
{
    *p = (struct permit){record->string, .settings = member(record, "settings")};
    if (!has_text(record, "request_digest", p->id))
        return "request_digest";
    for (size_t i = 0; i < FIELDS; i++) {
        p->fields[i] = cJSON_GetStringValue(member(record, field_info[i].name));
        if (!p->fields[i] && i != FIELD_EXECUTABLE)
            return field_info[i].name;
    }
    while (p->scope < SCOPES && !has_text(record, "scope", scope_names[p->scope]))
        p->scope++;
    if (p->scope == SCOPES || (p->scope == SCOPE_PERSISTENT) != durable)
        return "scope";
    if (!read_time(member(record, "issued_at"), &p->issued_at))
        return "issued_at";
    const cJSON *expiry = member(record, "expires_at");
    if (!read_time(expiry, &p->expires_at) && !cJSON_IsNull(expiry))
        return "expires_at";
    return capabilities_read(cx, member(record, "approved"), &p->approved) ? NULL : "approved";
}

struct store store_empty(struct ctx *cx)
{
    struct store store = {json_object(cx), .grants = cJSON_CreateObject()};
    json_add(store.document, "schema_version", cJSON_CreateNumber(STORE_VERSION));
    json_add(store.document, "grants", store.grants);
    return store;
}

bool store_parse(struct ctx *cx, const char *name, const char *bytes, size_t length, bool durable,
                 struct store *store)
{
    const char *code = durable ? "bad-store" : "bad-grant";
    const char *remedy = durable
                             ? "mend it, or move it away and approve again"
                             : "pass what cagectl permit approve --scope launch or session prints";
    *store = (struct store){.document = json_parse(cx, code, name, bytes, length)};
    if (!store->document)
        return fail(cx, code, "%s; it is corrupt: %s", cx->error.message, remedy);
    const cJSON *version = member(store->document, "schema_version");
    if (cJSON_IsNumber(version) && version->valuedouble != (double)STORE_VERSION)
        return fail(cx, code,
                    "%s has schema_version %g, and this program knows only %d; use the release "
                    "that wrote it, or another store",
                    name, version->valuedouble, STORE_VERSION);
    store->grants = member(store->document, "grants");
    if (!cJSON_IsNumber(version) || !cJSON_IsObject(store->grants))
        return fail(cx, code, "%s is corrupt, with no schema_version or no grants; %s", name,
                    remedy);
    for (const cJSON *record = store->grants->child; record; record = record->next) {
        struct permit permit;
        const char *wrong = read_record(cx, record, durable, &permit);
        if (wrong)
            return fail(cx, code, "%s is corrupt: grants.%.80s.%s is missing or wrong; %s", name,
                        record->string, wrong, remedy);
        PUSH(cx, store->permits, permit);
    }
    return true;
}

bool store_read(struct ctx *cx, const char *path, struct store *store)
{
    const char *text;
    size_t length;
    *store = store_empty(cx);
    return private_read(cx, path, STORE_MAX_BYTES, &text, &length) &&
           (!text || store_parse(cx, path, text, length, true, store));
}

int store_begin(struct ctx *cx, const char *path, struct store *store)
{
    OWNED int lock = private_lock(cx, path, true);
    return lock >= 0 && store_read(cx, path, store) ? fd_take(&lock) : -1;
}

bool store_write(struct ctx *cx, const char *path, const struct store *store)
{
    const char *text = concatenated(cx, json_print(cx, store->document, true), "\n");
    if (strlen(text) > STORE_MAX_BYTES)
        return fail(cx, "too-large", "%s would pass the limit of %d MiB; revoke some grants", path,
                    STORE_MAX_BYTES >> 20);
    return private_write(cx, path, STORE_ITSELF, text);
}

void store_put(struct ctx *cx, struct store *store, const struct permit_request *request,
               const struct permit *terms)
{
    cJSON *record = cJSON_CreateObject(), *approved = cJSON_CreateObject();
    cJSON_DeleteItemFromObjectCaseSensitive(store->grants, request->id);
    store->permits.n = 0; /* one of them may just have been freed */
    json_add(store->grants, request->id, record);
    json_add_text(cx, record, "request_digest", request->id);
    request_describe(cx, request, record);
    json_add(record, "approved", approved);
    capabilities_write(cx, approved, &terms->approved);
    json_add_text(cx, record, "scope", scope_names[terms->scope]);
    json_add(record, "expires_at",
             terms->expires_at < 0 ? cJSON_CreateNull()
                                   : cJSON_CreateNumber((double)terms->expires_at));
    json_add(record, "issued_at", cJSON_CreateNumber((double)terms->issued_at));
}

const struct permit *store_find(const struct store *store, const char *id)
{
    EACH (permit, store->permits)
        if (streq(permit->id, id))
            return permit;
    return NULL;
}
