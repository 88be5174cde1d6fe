/* Reads one record of a large store.
 *
 * A store that is corrupt anywhere is refused, so the first launch of a request reads all of it.
 * That launch notes in the cache where its record is, under the store's stamp. While the stamp
 * stays, the store is the one that was found sound. No approval comes from the cache: the record
 * is read from the store, and checked, at every launch. */
#include "base/fd.h"
#include "base/flat.h"
#include "base/held_file.h"
#include "base/text.h"
#include "permit/cache.h"
#include "permit/private.h"
#include "permit/store.h"
#include "plan/host.h"
#include "policy/compare.h"

#include <time.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 1 << 14, /* a store no larger is read as fast as it is looked up */
    FINE_STEP_MS = 50      /* more than the step of any file system that keeps parts of a second */
};

struct span {
    long long start, length;
};

struct lookup {
    const char *path, *id;
    int fd;
    struct stat st;
};

/* Whether any further change would give the file another ctime. */
static bool is_settled(const struct stat *st)
{
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now) < 0)
        return false;
    if (st->st_ctime < now.tv_sec - SETTLED_SECONDS)
        return true;
    long long age_ms =
        (now.tv_sec - st->st_ctime) * 1000LL + (now.tv_nsec - st->st_ctim.tv_nsec) / 1000000;
    return st->st_ctim.tv_nsec && age_ms > FINE_STEP_MS;
}

/* Another build may have other rules for what is sound. */
static const char *key_of(struct ctx *cx, const struct lookup *l)
{
    return digest_text(cx, format(cx, "%s %s %s", build_stamp, file_stamp(cx, &l->st), l->id));
}

/* A store of the one record in `span`, if that is a sound record of the request. */
static bool read_span(struct ctx *cx, const struct lookup *l, struct span span, struct store *store)
{
    char *record = alloc(cx, (size_t)span.length + 1, 1);
    if (pread(l->fd, record, (size_t)span.length, span.start) != span.length)
        return false;
    const char *text = format(cx, "{\"schema_version\":%d,\"grants\":{%s}}", STORE_VERSION, record);
    return store_parse(cx, l->path, text, strlen(text), true, store) && store_find(store, l->id);
}

static bool recall(struct ctx *cx, const struct lookup *l, struct store *store)
{
    const char *value = cache_get(cx, l->path, key_of(cx, l));
    const char *space = value ? strchr(value, ' ') : NULL;
    if (!space)
        return false;
    const char *start = substring(cx, value, (size_t)(space - value));
    struct span span;
    return parse_number(start, 0, l->st.st_size, &span.start) &&
           parse_number(space + 1, 0, l->st.st_size, &span.length) && read_span(cx, l, span, store);
}

/* cJSON tells no positions, so this is a guess: the first key that is the id, with its value. */
static bool guess_span(struct ctx *cx, const char *text, const char *id, struct span *span)
{
    const char *key = format(cx, "\"%s\":", id), *start = strstr(text, key), *end;
    cJSON *value = start ? cJSON_ParseWithOpts(start + strlen(key), &end, false) : NULL;
    if (!value)
        return false;
    cJSON_Delete(value);
    *span = (struct span){start - text, end - start};
    return true;
}

static const char *record_text(struct ctx *cx, const struct store *store, const char *id)
{
    return json_print(cx, cJSON_GetObjectItemCaseSensitive(store->grants, id), false);
}

static void remember(const struct lookup *l, const char *text, const struct store *whole)
{
    CTX(cx);
    struct span span;
    struct store one;
    if (!store_find(whole, l->id) || !guess_span(&cx, text, l->id, &span))
        return;
    if (!read_span(&cx, l, span, &one))
        return;
    if (streq(record_text(&cx, &one, l->id), record_text(&cx, whole, l->id)))
        cache_put(l->path, key_of(&cx, l), format(&cx, "%lld %lld", span.start, span.length));
}

bool store_read_for(struct ctx *cx, const char *path, const char *id, struct store *store)
{
    struct lookup l = {path, id, .fd = -1};
    if (!private_open(cx, path, STORE_MAX_BYTES, &l.fd, &l.st))
        return false;
    *store = store_empty(cx);
    if (l.fd < 0)
        return true;
    bool uses_cache = l.st.st_size > SMALL_BYTES && !is_in_memory(l.fd) && is_settled(&l.st);
    if (uses_cache && recall(cx, &l, store))
        return true;
    /* A page that is dirty in a shared mapping can change without a new ctime. */
    if (uses_cache)
        (void)fsync(l.fd);
    size_t length;
    const char *text = private_text(cx, path, l.fd, STORE_MAX_BYTES, &length);
    if (!text || !store_parse(cx, path, text, length, true, store))
        return false;
    if (uses_cache)
        remember(&l, text, store);
    return true;
}
