#include "permit/cache.h"

#include "base/fd.h"
#include "base/text.h"
#include "permit/private.h"

enum { CACHE_BYTES = 1 << 15 }; /* of lines "KEY VALUE", the newest first */

static const char *read_lines(struct ctx *quiet, const char *store)
{
    const char *lines;
    (void)private_read(quiet, store_file(quiet, store, STORE_CACHE), CACHE_BYTES, &lines, NULL);
    return lines ? lines : "";
}

const char *cache_get(struct ctx *cx, const char *store, const char *key)
{
    CTX(quiet);
    const char *start = format(&quiet, "\n%s ", key);
    const char *line = strstr(read_lines(&quiet, store), start);
    if (!line)
        return NULL;
    const char *value = line + strlen(start);
    return substring(cx, value, strcspn(value, "\n"));
}

void cache_put(const char *store, const char *key, const char *value)
{
    CTX(quiet);
    OWNED int lock = private_lock(&quiet, store, false);
    if (lock < 0)
        return;
    const char *lines = read_lines(&quiet, store);
    size_t kept = strnlen(lines, CACHE_BYTES / 2);
    kept += strcspn(lines + kept, "\n");
    (void)private_write(&quiet, store, STORE_CACHE,
                        format(&quiet, "\n%s %s%.*s", key, value, (int)kept, lines));
}
