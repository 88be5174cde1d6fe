#include "cagectl/undo/readable.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

static const struct {
    wchar_t first, last;
} unsafe[] = {
    {0x80, 0x9f},          /* C1 controls */
    {0x61c, 0x61c},        /* the Arabic letter mark */
    {0x200e, 0x200f},      /* direction marks */
    {0x2028, 0x202e},      /* line and paragraph separators, embeddings and overrides */
    {0x2066, 0x206f},      /* isolates, and deprecated format characters */
    {0xe0000, 0xe007f},    /* tags, which are invisible */
    {0x110000, WCHAR_MAX}, /* beyond Unicode */
};

/* Without a UTF-8 locale on the host, it decodes nothing outside ASCII. */
static size_t decode(wchar_t *letter, const char *bytes, size_t size)
{
    static locale_t utf8;
    if (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
        return 0;
    locale_t ours = uselocale(utf8);
    size_t length = mbrtowc(letter, bytes, size, &(mbstate_t){0});
    uselocale(ours);
    return length > size ? 0 : length;
}

/* The length of the first character, or 0 if its first byte must be escaped. */
static size_t safe_length(const char *bytes, size_t size)
{
    unsigned char first = (unsigned char)*bytes;
    if (first < 0x80)
        return first >= ' ' && first <= '~';
    wchar_t letter = 0;
    size_t length = decode(&letter, bytes, size);
    EACH_OF (range, unsafe)
        if (letter >= range->first && letter <= range->last)
            return 0;
    return length;
}

bool print_readable(FILE *out, const char *bytes, size_t size, bool keeps_crlf)
{
    size_t printed = 0;
    for (size_t at = 0; at < size;) {
        size_t length = safe_length(bytes + at, size - at);
        bool is_crlf = bytes[at] == '\r' && at + 1 < size && bytes[at + 1] == '\n';
        if (bytes[at] == '\t' || bytes[at] == '\n' || (is_crlf && keeps_crlf))
            length = 1;
        at += length;
        if (length)
            continue;
        (void)fwrite(bytes + printed, 1, at - printed, out);
        fprintf(out, "\\%03o", (unsigned char)bytes[at]);
        printed = ++at;
    }
    (void)fwrite(bytes + printed, 1, size - printed, out);
    return printed == 0;
}

const char *quoted_name(struct ctx *cx, const char *name)
{
    size_t size = strlen(name);
    char *text = alloc(cx, size + 1, 4), *end = text;
    for (size_t at = 0; at < size;) {
        size_t length = safe_length(name + at, size - at);
        if (name[at] == '"' || name[at] == '\\')
            *end++ = '\\';
        if (length) {
            end = mempcpy(end, name + at, length);
            at += length;
        } else {
            end += snprintf(end, sizeof "\\ooo", "\\%03o", (unsigned char)name[at++]);
        }
    }
    return strpbrk(text, " \\") ? format(cx, "\"%s\"", text) : text;
}
