/* Reads one record of a large store.
 *
 * A store that is corrupt anywhere is refused, so the first launch after a change checks all of it.
 * Each request's first launch notes in the cache where its record is, under the store's stamp.
 * While the stamp stays, the store is the one that was found sound. No approval comes from the
 * cache: the record is read from the store, and checked, at every launch. */
#include "base/fd.h"
#include "base/flat.h"
#include "base/held_file.h"
#include "base/text.h"
#include "permit/cache.h"
#include "permit/private.h"
#include "permit/records.h"
#include "plan/host.h"
#include "policy/compare.h"

#include <time.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 1 << 14, /* a store no larger is read as fast as it is looked up */
    FINE_STEP_MS = 50      /* more than the step of any file system that keeps parts of a second */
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

/* What the keys for this store start with. Another build may have other rules for what is sound. */
static const char *stamp_of(struct ctx *cx, const struct lookup *l)
{
    return digest_text(cx, format(cx, "%s %s", build_stamp, file_stamp(cx, &l->st)));
}

static const char *key_of(struct ctx *cx, const struct lookup *l)
{
    return concatenated(cx, stamp_of(cx, l), l->id);
}

/* A store of the one record in `span`, if that is a sound record of the request. */
static bool read_span(struct ctx *cx, const struct lookup *l, struct span span, struct store *store)
{
    char *record = alloc(cx, (size_t)span.length + 1, 1);
    if (pread(l->fd, record, (size_t)span.length, span.start) != span.length)
        return false;
    return record_parse(cx, record, (size_t)span.length, store) && store_find(store, l->id);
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

/* False if only a parse of the whole can tell, as for a store that is corrupt. */
static bool search(struct ctx *cx, const struct lookup *l, bool uses_cache, struct store *store)
{
    CTX(brief);
    size_t size = (size_t)l->st.st_size;
    bool is_sound = uses_cache && cache_has_any(l->path, stamp_of(&brief, l));
    /* A page that is dirty in a shared mapping can change without a new ctime. */
    if (uses_cache && !is_sound)
        (void)fsync(l->fd);
    char *text = reserve(&brief, size + 1, 1);
    if (pread(l->fd, text, size + 1, 0) != l->st.st_size)
        return false;
    text[size] = '\0';
    if (strlen(text) != size)
        return false;
    spans records = records_split(&brief, text);
    const struct span *span = records_find(text, records, l->id);
    if (!span || (!is_sound && !records_are_sound(text, records)))
        return false;
    if (!record_parse(cx, text + span->start, (size_t)span->length, store))
        return false;
    if (uses_cache)
        cache_put(l->path, key_of(&brief, l),
                  format(&brief, "%lld %lld", span->start, span->length));
    return true;
}

bool store_read_for(struct ctx *cx, const char *path, const char *id, struct store *store)
{
    struct lookup l = {path, id, .fd = -1};
    if (!private_open(cx, path, STORE_MAX_BYTES, &l.fd, &l.st))
        return false;
    *store = store_empty(cx);
    if (l.fd < 0)
        return true;
    bool is_large = l.st.st_size > SMALL_BYTES;
    bool uses_cache = is_large && !is_in_memory(l.fd) && is_settled(&l.st);
    if (uses_cache && recall(cx, &l, store))
        return true;
    if (is_large && search(cx, &l, uses_cache, store))
        return true;
    size_t length;
    const char *text = private_text(cx, path, l.fd, STORE_MAX_BYTES, &length);
    return text && store_parse(cx, path, text, length, true, store);
}
