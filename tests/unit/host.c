#include "policy/host.h"
#include "base/text.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static const char *spelling(struct ctx *cx, const char *text)
{
    struct host_entry entry;
    cr_assert(host_entry_parse(cx, text, &entry), "%s: %s", text, cx->error.message);
    return entry.text;
}

static void expect_spelling(struct ctx *cx, const char *text, const char *wanted)
{
    const char *found = spelling(cx, text);
    cr_assert(streq(found, wanted), "%s gave %s, not %s", text, found, wanted);
}

Test(host, spellings_meet_in_one_form)
{
    static const char *const cases[][2] = {
        {"API.Example.COM.:0443", "api.example.com:443"},
        {"*.Example.com.", "*.example.com"},
        {"_a.1.xn--p1ai", "_a.1.xn--p1ai"},
        {"127.1", "127.0.0.1"},
        {"0X7F.0.0.01.", "127.0.0.1"},
        {"[::FFFF:7f00:1]:80", "127.0.0.1:80"},
        {"::ffff:10.0.0.0/104", "10.0.0.0/8"},
        {"10.0.0.0/8:22", "10.0.0.0/8:22"},
        {"192.0.2.1/32", "192.0.2.1"},
        {"2001:DB8:0:0::1", "[2001:db8::1]"},
        {"2001:db8::/32", "[2001:db8::]/32"},
    };
    CTX(cx);
    EACH_OF (c, cases)
        expect_spelling(&cx, (*c)[0], (*c)[1]);
}

Test(host, an_entry_has_its_parts)
{
    CTX(cx);
    struct host_entry e;
    cr_assert(host_entry_parse(&cx, "*.A.b:8", &e));
    cr_expect(e.kind == HOST_DOMAIN && streq(e.name, "a.b") && e.port == 8);
    cr_assert(host_entry_parse(&cx, "10.0.0.0/8", &e));
    cr_expect(e.kind == HOST_ADDRESS && e.prefix == 104 && e.port == 0);
    cr_expect_arr_eq(e.address, ((uint8_t[16]){[10] = 0xff, 0xff, 10}), sizeof e.address);
}

Test(host, each_refusal_says_why)
{
    static const char *const cases[][2] = {
        {"", "label"},
        {"a..b", "label"},
        {"a.b..", "label"},
        {".example.com", "*.example.com"},
        {"*", "\"all\""},
        {"a.*.com", "star"},
        {"*.com", "top-level"},
        {"*.com.", "top-level"},
        {"*.0.0.1", "not an IPv4"},
        {"a.123", "not an IPv4"},
        {"a.0x", "not an IPv4"},
        {"1.2.3.256", "not an IPv4"},
        {"08.0.0.1", "not an IPv4"},
        {"4294967296", "not an IPv4"},
        {"1.2.3.4 x", "space"},
        {"a\r\n.b", "control"},
        {"a,b", "one host"},
        {"u@a.b", "user info"},
        {"[fe80::1%eth0]", "zone id"},
        {"\xc3\xa9.fr", "punycode"},
        {"https://a.b:8/v1", "write only \"a.b:8\""},
        {"a.b/v1", "write only \"a.b\""},
        {"a:", "port"},
        {"a:0", "port"},
        {"a:+1", "port"},
        {"a:65536", "port"},
        {"[::1", "brackets"},
        {"[::1]80", "brackets"},
        {"[1.2.3.4]", "IPv6"},
        {"10.0.0.1/8", "write \"10.0.0.0/8\""},
        {"10.0.0.0/33", "0 to 32"},
        {"10.0.0.0:1/8", "follow the port"},
    };
    CTX(cx);
    EACH_OF (c, cases) {
        cr_assert_not(host_entry_parse(&cx, (*c)[0], &(struct host_entry){0}), "%s", (*c)[0]);
        cr_expect(strstr(cx.error.message, (*c)[1]), "%s: %s", (*c)[0], cx.error.message);
    }
}

Test(host, names_and_labels_have_a_longest_length)
{
    CTX(cx);
    struct host_entry e;
    cr_expect(host_parse(&cx, format(&cx, "%063d.%063d.%063d.%060dz", 0, 0, 0, 0), &e));
    cr_expect_not(host_parse(&cx, format(&cx, "%063d.%063d.%063d.%061dz", 0, 0, 0, 0), &e));
    cr_expect_not(host_parse(&cx, format(&cx, "%064d.z", 0), &e));
}

Test(host, a_destination_is_never_a_pattern)
{
    CTX(cx);
    struct host_entry e;
    cr_expect(host_parse(&cx, "a.b.c:1", &e));
    cr_expect_not(host_parse(&cx, "*.b.c:1", &e));
    cr_expect_not(host_parse(&cx, "10.0.0.0/8", &e));
}

Test(host, every_spelling_of_a_random_address_agrees)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < 2000; round++) {
        CTX(cx);
        uint32_t n = (uint32_t)jrand48(seed);
        unsigned a = n >> 24, b = n >> 16 & 255, c = n >> 8 & 255, d = n & 255;
        const char *plain = format(&cx, "%u.%u.%u.%u", a, b, c, d);
        const char *others[] = {
            format(&cx, "%u", n),
            format(&cx, "0X%X", n),
            format(&cx, "0%o.%u", a, n & 0xffffff),
            format(&cx, "%u.0x%x.0%o.", a, b, n & 0xffff),
            format(&cx, "::ffff:%s", plain),
            format(&cx, "[0::FFFF:%x:%x]/128", n >> 16, n & 0xffff),
        };
        EACH_OF (other, others)
            expect_spelling(&cx, *other, plain);
    }
}

Test(host, whatever_is_accepted_has_a_plain_spelling_that_means_the_same)
{
    static const char *const pieces[] = {"a", "B", ".",  ".",   "*.", "0",  "1",   "0x", "255",
                                         ":", ":", "::", "[::", "]",  "/",  "/96", "-",  "ffff:",
                                         "@", "%", " ",  "\n",  "\\", "/0", "\xff"};
    unsigned short seed[3] = {4, 5, 6};
    int accepted = 0;
    for (int round = 0; round < 50000; round++) {
        CTX(cx);
        const char *text = "";
        for (long n = nrand48(seed) % 8; n >= 0; n--)
            text = format(&cx, "%s%s", text, pieces[(size_t)nrand48(seed) % COUNT(pieces)]);
        struct host_entry one, two;
        if (!host_entry_parse(&cx, text, &one))
            continue;
        accepted++;
        cr_assert(!one.text[strspn(one.text, "abcdefx0123456789.*:[]/-")], "%s", text);
        cr_assert(host_entry_parse(&cx, one.text, &two), "%s", text);
        cr_assert(streq(one.text, two.text) && one.kind == two.kind && one.port == two.port &&
                      one.prefix == two.prefix &&
                      memcmp(one.address, two.address, sizeof one.address) == 0,
                  "%s", text);
    }
    cr_assert_gt(accepted, 1000);
}

static bool covers(struct ctx *cx, const char *wide, const char *narrow)
{
    struct host_entry a, b;
    cr_assert(host_entry_parse(cx, wide, &a) && host_entry_parse(cx, narrow, &b));
    return host_entry_covers(&a, &b);
}

Test(host, an_entry_covers_only_what_lies_within_it)
{
    static const char *const wide_and_narrow[][2] = {
        {"a.test", "a.test:443"},     {"*.a.test", "x.y.a.test"},       {"*.a.test", "*.x.a.test"},
        {"10.0.0.0/8", "10.0.0.0/9"}, {"10.0.0.0/9:1", "10.127.0.1:1"},
    };
    static const char *const apart[][2] = {
        {"a.test:80", "a.test:443"},  {"*.a.test", "a.test"}, {"*.a.test", "xa.test"},
        {"10.0.0.0/9", "10.128.0.1"}, {"[::]/0", "a.test"},
    };
    CTX(cx);
    EACH_OF (row, wide_and_narrow)
        cr_expect(covers(&cx, (*row)[0], (*row)[1]) && !covers(&cx, (*row)[1], (*row)[0]), "%s",
                  (*row)[1]);
    EACH_OF (row, apart)
        cr_expect(!covers(&cx, (*row)[0], (*row)[1]) && !covers(&cx, (*row)[1], (*row)[0]), "%s",
                  (*row)[1]);
}
