#include "cagectl.h"

#include <err.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

static const char *const colours[] = {[TONE_HEADING] = "1", [TONE_GOOD] = "32", [TONE_BAD] = "31"};

__attribute__((format(printf, 2, 0))) static const char *line(struct ctx *cx, const char *fmt,
                                                              va_list arguments)
{
    char *text;
    return printable(cx, own(cx, vasprintf(&text, fmt, arguments) < 0 ? NULL : text, free));
}

void say(enum tone tone, const char *fmt, ...)
{
    CTX(cx);
    va_list arguments;
    va_start(arguments, fmt);
    const char *text = line(&cx, fmt, arguments), *plain = getenv("NO_COLOR");
    va_end(arguments);
    if (colours[tone] && !(plain && *plain) && isatty(STDOUT_FILENO))
        printf("\033[%sm%s\033[0m\n", colours[tone], text);
    else
        puts(text);
}

void remark(const char *fmt, ...)
{
    CTX(cx);
    va_list arguments;
    va_start(arguments, fmt);
    warnx("%s", line(&cx, fmt, arguments));
    va_end(arguments);
}

void say_json(struct ctx *cx, const cJSON *document)
{
    puts(json_print(cx, document, true));
}

void json_add_strings(struct ctx *cx, cJSON *object, const char *key, const strings *list)
{
    cJSON *array = cJSON_AddArrayToObject(object, key);
    EACH (text, *list)
        json_add_text(cx, array, NULL, *text);
}

const char *json_in_ascii(struct ctx *cx, const char *text)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), ours = uselocale(utf8);
    strings pieces = {0};
    mbstate_t state = {0};
    wchar_t letter;
    size_t used;
    while ((used = mbrtowc(&letter, text, strlen(text) + 1, &state)) && used != (size_t)-1 &&
           used != (size_t)-2) {
        unsigned unit = (unsigned)letter;
        if (unit > 0x10ffff)
            break;
        if (unit > 0xffff) { /* a surrogate pair */
            PUSH(cx, pieces, format(cx, "\\u%04x", 0xd7c0 + (unit >> 10)));
            unit = 0xdc00 + (unit & 0x3ff);
        }
        bool plain = unit >= ' ' && unit <= '~' && unit != '"' && unit != '\\';
        PUSH(cx, pieces, format(cx, plain ? "%c" : "\\u%04x", unit));
        text += used;
    }
    uselocale(ours);
    if (utf8)
        freelocale(utf8);
    return used ? NULL : format(cx, "\"%s\"", joined(cx, &pieces, ""));
}
