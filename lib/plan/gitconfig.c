#include "plan/gitconfig.h"

#include "base/text.h"

#include <ctype.h>

static const char *take_word(struct ctx *cx, const char **text)
{
    size_t length = 0;
    while (isalnum((unsigned char)(*text)[length]) || (*text)[length] == '-')
        length++;
    char *word = substring(cx, *text, length);
    for (char *c = word; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    *text += length;
    return word;
}

static const char *past_header(const char *text)
{
    for (bool quoted = false; *text && *text != '\n'; text++) {
        if (*text == ']' && !quoted)
            return text + 1;
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '"')
            quoted = !quoted;
    }
    return text;
}

/* Writes the value at `*out`, and moves both pointers past it. */
static const char *take_value(const char **text, char **out)
{
    const char *at = *text + strspn(*text, " \t");
    char *value = *out, *next = value, *end = value; /* `end` leaves out final blanks */
    for (bool quoted = false; *at && *at != '\n' && (quoted || !strchr("#;", *at)); at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (*at == '\\' && at[1]) {
            at += after(at, "\\\r\n") ? 2 : 1;
            if (*at != '\n')
                *next++ = (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at == 'b' ? '\b' : *at);
        } else {
            *next++ = *at;
            if (!quoted && isspace((unsigned char)*at))
                continue;
        }
        end = next;
    }
    *end = '\0';
    *out = end + 1;
    *text = at;
    return value;
}

variables gitconfig_parse(struct ctx *cx, const char *text)
{
    variables found = {0};
    const char *section = "";
    char *values = alloc(cx, strlen(text) + 1, 1);
    text += after(text, "\ufeff") ? 3 : 0;
    while (*(text += strspn(text, " \t\r\n"))) {
        if (*text == '[') {
            text++;
            section = take_word(cx, &text);
            text = past_header(text);
            continue;
        }
        const char *key = take_word(cx, &text);
        text += strspn(text, " \t");
        if (*key && *text == '=') {
            text++;
            const char *value = take_value(&text, &values);
            PUSH(cx, found, {format(cx, "%s.%s", section, key), value});
        }
        text += strcspn(text, "\n");
    }
    return found;
}
