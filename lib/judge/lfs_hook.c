/* The hooks of git-lfs. Its versions differ in a message, and in how they print it. */
#include "judge/config.h"

#include "base/text.h"

struct reader {
    const char *at, *end;
};

static bool take(struct reader *r, const char *text)
{
    size_t length = strlen(text);
    if ((size_t)(r->end - r->at) < length || memcmp(r->at, text, length) != 0)
        return false;
    r->at += length;
    return true;
}

/* Between double quotes, a shell expands none of these. */
static void skip_message(struct reader *r)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 '(),-./;";
    while (r->at < r->end && *r->at && strchr(plain, *r->at))
        r->at++;
}

static bool take_complaint(struct reader *r)
{
    if (take(r, "echo >&2 \"\\n")) {
        skip_message(r);
        return take(r, "\\n\"");
    }
    if (!take(r, "printf >&2 \"\\n%s\\n\\n\" \""))
        return false;
    skip_message(r);
    return take(r, "\"");
}

bool is_lfs_hook(const char *name, const char *bytes, size_t size)
{
    static const char *const names[] = {"pre-push", "post-checkout", "post-commit", "post-merge"};
    bool is_named = false;
    EACH_OF (known, names)
        if (streq(name, *known))
            is_named = true;
    if (!is_named || !size)
        return false;
    struct reader r = {bytes, bytes + size};
    return take(&r, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ") && take_complaint(&r) &&
           take(&r, "; exit 2; }\ngit lfs ") && take(&r, name) && take(&r, " \"$@\"\n") &&
           r.at == r.end;
}
