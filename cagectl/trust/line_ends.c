/* After gitattributes(5), by the attributes that the work tree or the index has now. */
#include "cagectl/trust/trust.h"

enum { PATHS_AT_ONCE = 256 };

/* git check-attr prints a path, an attribute and its value, for each attribute in turn. */
enum { TEXT_VALUE = 2, EOL_VALUE = 5, FIELDS_PER_PATH = 6 };

struct settings {
    bool converts_all, converts_marked_text;
};

static bool setting_is(struct ctx *cx, const struct git *git, const char *key, const char *value)
{
    strings lines;
    return git_run(cx, git, WORDS("config", "--type=bool-or-str", "--get", key), NULL, '\n',
                   &lines) &&
           strings_have(&lines, value);
}

static bool gets_crlf(struct settings settings, const char *text, const char *eol)
{
    if (streq(text, "unset") || streq(eol, "lf"))
        return false;
    if (streq(eol, "crlf") || settings.converts_all)
        return true;
    return settings.converts_marked_text && !streq(text, "unspecified");
}

bool find_line_ends(struct ctx *cx, const struct git *git, const tracked_files *files)
{
    if (!files->n)
        return true;
    struct settings settings = {
        .converts_all = setting_is(cx, git, "core.autocrlf", "true"),
        .converts_marked_text = setting_is(cx, git, "core.eol", "crlf") &&
                                !setting_is(cx, git, "core.autocrlf", "input"),
    };
    for (size_t first = 0; first < files->n; first += PATHS_AT_ONCE) {
        strings paths = {0}, fields;
        for (size_t i = first; i < files->n && paths.n < PATHS_AT_ONCE; i++)
            PUSH(cx, paths, format(cx, "./%s", files->at[i]->path + strlen(git->top)));
        if (!git_run(cx, git, WORDS("check-attr", "-z", "text", "eol", "--"), &paths, '\0',
                     &fields))
            return false;
        if (fields.n != paths.n * FIELDS_PER_PATH)
            return fail(cx, "git", "git check-attr gave an answer of an unknown form");
        for (size_t i = 0; i < paths.n; i++) {
            const char **own_fields = fields.at + i * FIELDS_PER_PATH;
            files->at[first + i]->gets_crlf =
                gets_crlf(settings, own_fields[TEXT_VALUE], own_fields[EOL_VALUE]);
        }
    }
    return true;
}

struct contents with_crlf(struct ctx *cx, struct contents blob)
{
    if (is_binary(blob) || memchr(blob.bytes, '\r', blob.size))
        return blob;
    char *bytes = alloc(cx, blob.size + 1, 2), *end = bytes;
    for (size_t at = 0; at < blob.size; at++) {
        if (blob.bytes[at] == '\n')
            *end++ = '\r';
        *end++ = blob.bytes[at];
    }
    return (struct contents){bytes, .size = (size_t)(end - bytes)};
}
