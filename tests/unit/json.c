#include "base/json.h"
#include "base/text.h"

#include <criterion/criterion.h>

static cJSON *parse(struct ctx *cx, const char *text)
{
    return json_parse(cx, "code", "f.json", text, strlen(text));
}

Test(json, a_bom_and_crlf_change_nothing)
{
    CTX(cx);
    cr_assert(cJSON_Compare(parse(&cx, "\xef\xbb\xbf{\r\n\t\"a\": [1]\r\n}\r\n"),
                            parse(&cx, "{\"a\":[1]}"), true));
}

Test(json, valid_documents_pass)
{
    static const char *const texts[] = {
        "1",
        "[-0, 0.5, 1e3, 1E-2, true, false, null]",
        "[\"\\\\u0000\", \"// #,]\", \"\\\"\", \"\\ud83d\\ude00\"]",
        "\"\xc3\xa9\xe2\x80\x9c\xf0\x9f\x98\x80\"",
        "{\"a\": {\"a\": 1}, \"A\": {\"a\": 1}}",
        "[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]",
    };
    CTX(cx);
    EACH_OF (text, texts)
        cr_expect(parse(&cx, *text), "%s: %s", *text, cx.error.message);
}

Test(json, each_fault_is_named_with_its_place)
{
    static const struct {
        const char *text, *message;
    } cases[] = {
        {"", "empty"},
        {"\xef\xbb\xbf \r\n", "empty"},
        {"{\n  // why\n}", "line 2, column 3: JSON has no comments"},
        {"{} /* why */", "no comments"},
        {"# why\n{}", "no comments"},
        {"[1,\n2,\n]", "line 2, column 2: a trailing comma"},
        {"{\"a\":1, }", "trailing comma"},
        {"{}\n{}", "line 2, column 1: text after"},
        {"{}}", "text after"},
        {"{\"a\":1", "ends early"},
        {"{\"a\":1\n\"b\":2}", "line 2, column 1: not valid JSON"},
        {"{'a':1}", "single quote"},
        {"{\xe2\x80\x9cx\xe2\x80\x9d:1}", "smart quote"},
        {"{\xc2\xa0}", "no-break space"},
        {"{a:1}", "outside quotes"},
        {"[True]", "lower case"},
        {"[\x01]", "outside quotes"},
        {"\"a\\u0000b\"", "\\u0000"},
        {"\"a\\u00zzb\"", "unknown escape"},
        {"\"C:\\Users\"", "unknown escape"},
        {"\"\\", "unknown escape"},
        {"\"\\ud800\"", "surrogate"},
        {"\"a\tb\"", "control byte"},
        {"[\"a\n]", "not closed"},
        {"\"caf\xe9\"", "UTF-8"},
        {"\"\xc0\xaf\"", "UTF-8"},
        {"\"\xed\xa0\x80\"", "UTF-8"},
        {"\"\xf4\x90\x80\x80\"", "UTF-8"},
        {"\"\xe2\x80", "UTF-8"},
        {"[NaN]", "no NaN"},
        {"010", "malformed number"},
        {"1.", "malformed number"},
        {"0x10", "malformed number"},
        {"[4G]", "malformed number"},
        {"1e-999", "exactly"},
        {"1.00000000000000000001", "exactly"},
        {"{\"a\":[0,{\"b\":1,\"c\":2,\"\\u0062\":3}]}", "a[1].b: duplicate key"},
        {"[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]", "limit of 16"},
    };
    CTX(cx);
    EACH_OF (c, cases) {
        cr_assert_null(parse(&cx, c->text), "%s", c->text);
        cr_expect_str_eq(cx.error.code, "code");
        cr_expect(after(cx.error.message, "f.json: ") && strstr(cx.error.message, c->message),
                  "%s: %s", c->text, cx.error.message);
    }
}

Test(json, utf16_and_nul_bytes_are_named)
{
    static const char *const texts[] = {"\xff\xfe{\0}\0", "\xfe\xff\0{\0}", "{\0 \0}\0",
                                        "\0{\0 \0}"};
    CTX(cx);
    EACH_OF (text, texts) {
        cr_assert_null(json_parse(&cx, "code", "f", *text, 6));
        cr_expect(strstr(cx.error.message, "UTF-16"));
    }
    cr_assert_null(json_parse(&cx, "code", "f", "{}\0x", 4));
    cr_expect(strstr(cx.error.message, "NUL"));
}

Test(json, nothing_past_the_length_is_read)
{
    CTX(cx);
    cr_assert(cJSON_IsObject(json_parse(&cx, "code", "f", "{}junk", 2)));
}

Test(json, untrusted_bytes_are_printed_as_text)
{
    CTX(cx);
    cJSON *top = json_object(&cx), *list = cJSON_AddArrayToObject(top, "l");
    json_add_text(&cx, json_append_object(list), "k", "\033\xff");
    json_add_text(&cx, list, NULL, NULL);
    cr_assert_str_eq(json_print(&cx, top, false), "{\"l\":[{\"k\":\"\\\\033\\\\377\"},null]}");
}
