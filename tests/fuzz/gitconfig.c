#include "rules/gitconfig.h"
#include "fuzz.h"
#include "judge/config.h"
#include "judge/url.h"

/* `length` bytes of `text` between quotes. */
static const char *quoted(struct ctx *cx, const char *text, size_t length)
{
    char *all = alloc(cx, length + 2, 2), *out = all;
    *out++ = '"';
    for (size_t i = 0; i < length; i++) {
        if (strchr("\"\\\n", text[i]))
            *out++ = '\\';
        *out++ = (char)(text[i] == '\n' ? 'n' : text[i]);
    }
    *out = '"';
    return all;
}

/* A value that is written out again means the same, and ends with its line. */
static void assert_value(const char *value)
{
    CTX(cx);
    const char *text = format(&cx, "[a]b=%s\nc", quoted(&cx, value, strlen(value)));
    struct gitconfig again = gitconfig_parse(&cx, text, strlen(text));
    assert(!again.bad_line && again.settings.n == 2 && streq(again.settings.at->value, value));

    strings words = gitconfig_words(&cx, value);
    size_t length = 0;
    EACH (word, words)
        length += strlen(*word);
    assert(length <= strlen(value));
}

static void assert_url(const char *text)
{
    CTX(cx);
    struct git_url url;
    if (!git_url_parse(&cx, text, &url))
        return;
    assert(*text != '-' && !strchr(text, '\n'));
    if (url.path)
        assert(*url.path && *url.path != '~' && !strstr(text, "::"));
    else
        assert_destination(&cx, &url.host);
}

static size_t count_programs(struct ctx *cx, const char *bytes, size_t length)
{
    struct gitconfig config = gitconfig_parse(cx, bytes, length);
    size_t count = 0;
    EACH (setting, config.settings)
        count += gitconfig_is(setting->name, "alias", NULL) ||
                 gitconfig_is(setting->name, "core", "hookspath") ||
                 gitconfig_is(setting->name, "includeif", NULL);
    return count;
}

/* The old file ends at the first form feed. With none, the file stays as it is. */
static void assert_verdict(const char *bytes, size_t length)
{
    CTX(cx);
    struct policy policy = {0};
    struct config_change change = {bytes, bytes, length, length, .policy = &policy};
    const char *cut = memchr(bytes, '\f', length);
    if (cut) {
        change.old_size = (size_t)(cut - bytes);
        change.new = cut + 1;
        change.new_size = length - change.old_size - 1;
    }
    struct config_verdict verdict = judge_config(&cx, change);
    git_pointers all = {0};
    bool is_readable = find_pointers(&cx, change.new, change.new_size, &all);
    if (!cut)
        assert(!verdict.pointers.n && is_readable == !verdict.refusal);
    if (verdict.refusal)
        return;
    assert(is_readable);
    assert(count_programs(&cx, change.old, change.old_size) ==
           count_programs(&cx, change.new, change.new_size));
    /* The next run finds every path again that this one had to judge as a URL. */
    EACH (pointer, verdict.pointers) {
        bool is_found = false;
        EACH (other, all)
            is_found |= streq(other->path, pointer->path);
        assert(is_found || !pointer->is_url);
    }
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t length)
{
    CTX(cx);
    struct gitconfig config = gitconfig_parse(&cx, bytes, length);
    size_t lines = 1;
    for (size_t i = 0; i < length; i++)
        lines += bytes[i] == '\n';
    assert(config.bad_line <= lines && config.settings.n <= lines);
    assert(config.bad_line || !memchr(bytes, '\0', length));
    EACH (setting, config.settings) {
        const char *dot = strrchr(setting->name, '.'), *key = dot ? dot + 1 : setting->name;
        assert(*key >= 'a' && *key <= 'z' && !strchr(setting->name, '\n'));
        assert(!key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789-")]);
        if (setting->value) {
            assert_value(setting->value);
            assert_url(setting->value);
        }
    }
    assert_verdict(bytes, length);
    if (is_lfs_hook("pre-push", bytes, length))
        assert(lines == 4 && !memchr(bytes, '`', length));
    return 0;
}
