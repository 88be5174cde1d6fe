#include "rules/gitconfig.h"

#include "base/text.h"

#include <strings.h>

struct reader {
    const char *at, *end;
    char *out; /* where the next byte of a name or a value goes */
    size_t name_bytes;
    bool blanks_become_spaces;
};

/* The end of the text and "\r\n" both count as a newline. */
static char peek(const struct reader *r)
{
    if (r->at == r->end)
        return '\n';
    if (*r->at == '\r' && r->at + 1 < r->end && r->at[1] == '\n')
        return '\n';
    return *r->at;
}

static char take(struct reader *r)
{
    char c = peek(r);
    if (r->at < r->end)
        r->at += c == *r->at ? 1 : 2;
    return c;
}

static bool take_if(struct reader *r, char c)
{
    if (peek(r) != c)
        return false;
    take(r);
    return true;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_name_part(char c)
{
    return is_letter(c) || (c >= '0' && c <= '9') || c == '-';
}

static bool starts_comment(char c)
{
    return c == '#' || c == ';';
}

static void skip_to_newline(struct reader *r)
{
    while (peek(r) != '\n')
        take(r);
}

static void copy_in_lower_case(struct reader *r)
{
    char c = take(r);
    if (c >= 'A' && c <= 'Z')
        c += 'a' - 'A';
    *r->out++ = c;
}

/* After the opening quote. A backslash stands for the character after it. */
static bool read_subsection(struct reader *r)
{
    while (!take_if(r, '"')) {
        take_if(r, '\\');
        if (peek(r) == '\n')
            return false;
        *r->out++ = take(r);
    }
    return true;
}

/* After the "[". Writes what the names of the section's keys start with. */
static bool read_header(struct reader *r)
{
    if (peek(r) == ']')
        return false;
    while (is_name_part(peek(r)) || peek(r) == '.')
        copy_in_lower_case(r);
    if (is_blank(peek(r))) {
        while (is_blank(peek(r)))
            take(r);
        *r->out++ = '.';
        if (!take_if(r, '"') || !read_subsection(r))
            return false;
    }
    *r->out++ = '.';
    return take_if(r, ']');
}

/* After the backslash. */
static bool read_escape(struct reader *r)
{
    static const char written[] = "ntb\\\"", meant[] = "\n\t\b\\\"";
    if (take_if(r, '\n'))
        return true;
    const char *found = strchr(written, take(r));
    if (!found)
        return false;
    *r->out++ = meant[found - written];
    return true;
}

/* After the "=". Unquoted blanks at either end are no part of the value. */
static bool read_value(struct reader *r)
{
    char *start = r->out, *end = start;
    bool quoted = false;
    while (peek(r) != '\n' && (quoted || !starts_comment(peek(r)))) {
        char c = take(r);
        if (is_blank(c) && !quoted) {
            if (r->out > start)
                *r->out++ = (char)(r->blanks_become_spaces ? ' ' : c);
            continue;
        }
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            *r->out++ = c;
        else if (!read_escape(r))
            return false;
        end = r->out;
    }
    r->out = end;
    return !quoted;
}

/* Ends the text that was begun at `start`. */
static const char *finish(struct reader *r, const char *start)
{
    *r->out++ = '\0';
    return start;
}

static bool read_setting(struct ctx *cx, struct reader *r, const char *section, variables *settings)
{
    const char *key = r->out;
    if (!is_letter(peek(r)))
        return false;
    while (is_name_part(peek(r)))
        copy_in_lower_case(r);
    r->name_bytes += strlen(section);
    if (r->name_bytes > GITCONFIG_MOST_NAMES)
        return false;
    struct variable setting = {format(cx, "%s%s", section, finish(r, key)), NULL};
    while (peek(r) == ' ' || peek(r) == '\t')
        take(r);
    if (peek(r) != '\n') {
        const char *value = r->out;
        if (!take_if(r, '=') || !read_value(r))
            return false;
        setting.value = finish(r, value);
    }
    PUSH(cx, *settings, setting);
    return true;
}

static bool read_all(struct ctx *cx, struct reader *r, variables *settings)
{
    const char *section = "";
    while (r->at < r->end) {
        const char *start = r->out;
        if (is_blank(peek(r)) || peek(r) == '\n') {
            take(r);
        } else if (starts_comment(peek(r))) {
            skip_to_newline(r);
        } else if (take_if(r, '[')) {
            if (!read_header(r) || r->out - start > GITCONFIG_MOST_HEADER)
                return false;
            section = finish(r, start);
        } else if (!read_setting(cx, r, section, settings)) {
            return false;
        }
    }
    return true;
}

static size_t line_at(const char *bytes, const char *place)
{
    size_t line = 1;
    for (; bytes < place; bytes++)
        line += *bytes == '\n';
    return line;
}

static struct gitconfig parse(struct ctx *cx, const char *bytes, size_t length, bool older)
{
    static const char mark[] = "\ufeff";
    struct gitconfig config = {0};
    const char *nul = memchr(bytes, '\0', length);
    if (nul) {
        config.bad_line = line_at(bytes, nul);
        return config;
    }
    /* Only a final NUL adds to the text, and each follows at least one byte of it. */
    struct reader r = {bytes, bytes + length, reserve(cx, length + 1, 2), 0, older};
    if (length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0)
        r.at += strlen(mark);
    if (!read_all(cx, &r, &config.settings))
        config.bad_line = line_at(bytes, r.at);
    return config;
}

struct gitconfig gitconfig_parse(struct ctx *cx, const char *bytes, size_t length)
{
    return parse(cx, bytes, length, false);
}

struct gitconfig gitconfig_parse_older(struct ctx *cx, const char *bytes, size_t length)
{
    return parse(cx, bytes, length, true);
}

bool gitconfig_is(const char *name, const char *section, const char *key)
{
    size_t length = strlen(section);
    if (strncasecmp(name, section, length) != 0 || name[length] != '.')
        return false;
    return !key || strcasecmp(strrchr(name, '.') + 1, key) == 0;
}

strings gitconfig_words(struct ctx *cx, const char *command)
{
    static const char blanks[] = " \t\n", ends[] = " \t\n;&|<>()";
    strings words = {0};
    char *out = alloc(cx, strlen(command) + 1, 1);
    const char *at = command + strspn(command, blanks);
    while (!strchr(ends, *at)) {
        PUSH(cx, words, out);
        for (char quote = '\0'; *at && (quote || !strchr(ends, *at)); at++) {
            if (*at == quote)
                quote = '\0';
            else if (!quote && (*at == '"' || *at == '\''))
                quote = *at;
            else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1]))))
                *out++ = *++at;
            else
                *out++ = *at;
        }
        out++;
        at += strspn(at, blanks);
    }
    return words;
}
