#include "policy/requests.h"
#include "permit/capabilities.h"
#include "permit/settings.h"
#include "policy/compare.h"
#include "policy/flat.h"
#include "policy_support.h"

#define GET_ONLY "{'host':'a.x.test:443','methods':['GET']}"
#define KEY "'credentials':[{'env':'K','hosts':['*.x.test']}]"

static struct policy with_net(struct ctx *cx, const char *members)
{
    return parsed(cx, format(cx, "'net':{%s}", members));
}

static struct host_entry host(struct ctx *cx, const char *text)
{
    struct host_entry parsed_host;
    cr_assert(host_parse(cx, text, &parsed_host));
    return parsed_host;
}

Test(requests, only_a_plain_entry_lifts_a_rule)
{
    static const struct {
        const char *net, *target;
        bool opened, deletes;
    } cases[] = {
        {"'allow':['a.x.test']", "a.x.test:443", false, true},
        {"'allow':[" GET_ONLY "]", "a.x.test:443", true, false},
        {"'allow':[" GET_ONLY ",{'host':'a.x.test','methods':['DELETE']}]", "a.x.test:443", true,
         true},
        {"'allow':[" GET_ONLY ",'*.x.test']", "a.x.test:443", false, true},
        {"'allow':[" GET_ONLY ",'a.x.test:22']", "a.x.test:22", false, true},
        {"'allow':[" GET_ONLY "],'public':true", "a.x.test:443", true, false},
        {"'allow':[" GET_ONLY "],'public':true", "a.x.test:80", true, false},
        {"'allow':[" GET_ONLY "],'public':true", "b.x.test:443", false, true},
        {"'allow':[" GET_ONLY "]," KEY, "a.x.test:443", true, false},
        {"'allow':[" GET_ONLY "]," KEY, "a.x.test:8443", true, false},
        {"'allow':[" GET_ONLY "]," KEY, "b.x.test:443", true, true},
    };
    CTX(cx);
    EACH_OF (one, cases) {
        struct policy policy = with_net(&cx, one->net);
        struct host_entry target = host(&cx, one->target);
        cr_expect_eq(must_open(&policy, &target), one->opened, "%s %s", one->net, one->target);
        cr_expect_eq(!request_refusal(&cx, &policy, &target, "DELETE", "/"), one->deletes, "%s %s",
                     one->net, one->target);
    }
}

Test(requests, a_star_stays_in_its_segment)
{
    static const struct {
        const char *pattern, *path;
        bool fits;
    } cases[] = {
        {"/", "/", true},         {"/", "/a", false},
        {"/a", "/a/", false},     {"/a", "/A", false},
        {"/a/*", "/a/b", true},   {"/a/*", "/a/b/c", false},
        {"/a/**", "/a", true},    {"/a/**", "/a/b/c", true},
        {"/a/**", "/ab", false},  {"/**/z", "/z/y/z", true},
        {"/**/z", "/z/y", false}, {"/a/**/b/*.json", "/a/b/b/c.json", true},
    };
    CTX(cx);
    struct host_entry target = host(&cx, "a.test:443");
    EACH_OF (one, cases) {
        struct policy policy =
            with_net(&cx, format(&cx, "'allow':[{'host':'a.test','paths':['%s']}]", one->pattern));
        cr_expect_eq(!request_refusal(&cx, &policy, &target, "GET", one->path), one->fits, "%s %s",
                     one->pattern, one->path);
    }
}

Test(requests, equal_policies_have_one_form_which_survives_a_helper)
{
    static const char *const cases[][2] = {
        {"'net':'public'", "'net':{'public':true}"},
        {"'net':{'allow':[{'host':'A'}],'public':false}", "'net':{'allow':['a']}"},
        {"'net':{'allow':[{'host':'a','paths':['/y','/x'],'methods':['PUT','GET','GET']},'b']}",
         "'net':{'allow':['b',{'host':'a','methods':['GET','PUT'],'paths':['/x','/y']}]}"},
        {"'net':{'credentials':[{'env':'L','hosts':['b'],'optional':true},{'env':'K','hosts':['b'],"
         "'optional':true},{'env':'K','hosts':['a','b']}],'upstream_except':['b']}",
         "'net':{'credentials':[{'env':'K','hosts':['a','b']},{'env':'L','hosts':['b'],"
         "'optional':true}],'upstream_except':['b']}"},
    };
    CTX(cx);
    EACH_OF (row, cases) {
        struct policy sent = parsed(&cx, (*row)[0]), got = {0};
        struct flat writer = flat_writer(&cx);
        flat_policy(&writer, &sent);
        struct flat reader = flat_reader(&cx, writer.bytes, writer.at);
        flat_policy(&reader, &got);
        expect_form(&cx, &got, (*row)[1]);
    }
}

Test(requests, bad_keys_say_what_to_write)
{
    static const char *const cases[][2] = {
        {"'public':false", "the object is empty"},
        {"'allow':[{'host':'*'}]", "net.allow[0].host"},
        {"'allow':[{'methods':['GET']}]", "net.allow[0].host"},
        {"'allow':[{'host':'a','method':['GET']}]", "methods"},
        {"'allow':[{'host':'a','methods':[]}]", "the list is empty"},
        {"'allow':[{'host':'a','methods':['get']}]", "in capitals"},
        {"'allow':[{'host':'a','paths':['v1']}]", "paths[0]"},
        {"'allow':[{'host':'a','paths':['/a?b=c']}]", "no query"},
        {"'allow':[{'host':'a','paths':['/a/../b']}]", "clean"},
        {"'upstream_except':[{'host':'a'}]", "a string"},
        {"'credentials':['K']", "'env': NAME"},
        {"'credentials':[{'env':'K'}]", "credentials[0].hosts"},
        {"'credentials':[{'env':'$K','hosts':['a']}]", "only the name"},
        {"'credentials':[{'env':'K','hosts':['*']}]", "a star"},
    };
    CTX(cx);
    EACH_OF (row, cases) {
        cr_assert_not(try_layer(&cx, &(struct policy){0}, format(&cx, "'net':{%s}", (*row)[0])));
        expect_error(&cx, "bad-policy", (*row)[1]);
    }
}

Test(requests, a_comparison_names_what_allows_more)
{
    static const char *const cases[][3] = {
        {"'net':'all'", "'net':'public'", ""},
        {"'net':'public'", "'net':{'allow':['a.test','10.0.0.1']}", "net.allow 10.0.0.1"},
        {"'net':{'listen':[1]}", "'net':'public'", "net.public true"},
        {"'net':{'allow':['a.x.test']}", "'net':{'allow':[" GET_ONLY "]}", ""},
        {"'net':{'allow':[" GET_ONLY "]}", "'net':{'allow':[" GET_ONLY ",'a.x.test:443']}",
         "net.allow a.x.test:443 (any request)"},
        {"'net':{'allow':[" GET_ONLY "]}",
         "'net':{'allow':[{'host':'a.x.test:443','methods':['PUT']}]}",
         "net.allow a.x.test:443 (PUT /**)"},
        {"'net':{'allow':[" GET_ONLY "],'public':true}",
         "'net':{'allow':[" GET_ONLY ",'*.x.test:80'],'public':true}",
         "net.allow a.x.test:80 (any request)"},
        {"'net':{'allow':[{'host':'a.x.test','methods':['GET']}],'public':true}",
         "'net':{'allow':['*.x.test:443']}", "net.allow a.x.test:443 (any request)"},
        {"'net':{'allow':[{'host':'192.0.2.0/24','methods':['GET']}],'public':true}",
         "'net':'public'", "net.allow 192.0.2.0/24 (any request)"},
        {"'net':{'allow':[{'host':'a.x.test','methods':['GET']},'b.test:81']}",
         "'net':{'allow':['a.x.test','b.test:81']}", "net.allow a.x.test (any request)"},
        {"'net':{'allow':['*.x.test']}", "'net':{" KEY "}", "net.credentials K=*.x.test"},
        {"'net':{'allow':['*.x.test']},'env':{'pass':['K']}", "'net':{" KEY "}", ""},
        {"'net':{" KEY "},'env':{'pass':['K']}", "'env':{'pass':['K']}", "env.pass K"},
        {"'net':{'allow':['a'],'upstream':'http://p'}",
         "'net':{'allow':['a'],'upstream':'http://p','upstream_except':['a']}",
         "net.upstream the way out differs"},
    };
    CTX(cx);
    EACH_OF (row, cases) {
        struct policy from = parsed(&cx, (*row)[0]), to = parsed(&cx, (*row)[1]);
        loosenings looser = policy_loosenings(&cx, &from, &to);
        strings found = {0};
        EACH (one, looser)
            PUSH(&cx, found, format(&cx, "%s %s", one->key, one->subject));
        cr_expect_str_eq(joined(&cx, &found, "; "), (*row)[2]);
    }
}

Test(requests, an_approval_keeps_the_rules_and_shows_them)
{
    CTX(cx);
    const struct view view = {0};
    struct policy asked = with_net(&cx, "'allow':[" GET_ONLY "],'public':true," KEY), narrow;
    permit_settings settings = settings_of(&cx, &asked, &view);
    strings lines = setting_lines(&cx, &settings);
    cr_expect_str_eq(joined(&cx, &lines, "; "),
                     "net.allow: a.x.test:443 (GET /**); net.credentials: K=*.x.test");

    static const char *const ceilings[] = {"'public':true", "'allow':['*.x.test']",
                                           "'allow':['a.x.test:443']"};
    struct host_entry target = host(&cx, "a.x.test:443");
    EACH_OF (members, ceilings) {
        struct policy ceiling = with_net(&cx, *members);
        capabilities wanted = capabilities_of(&cx, &asked, &view);
        capabilities most = capabilities_of(&cx, &ceiling, &view);
        capabilities approved = capabilities_meet(&cx, &wanted, &most);
        cr_assert(policy_narrow(&cx, &asked, &(struct facts){.view = &view}, &approved, &narrow));
        cr_expect_eq(narrow.net.public, ceiling.net.public);
        cr_expect(policy_reaches(&narrow, &target));
        cr_expect_null(request_refusal(&cx, &narrow, &target, "GET", "/"));
        cr_expect_not_null(request_refusal(&cx, &narrow, &target, "PUT", "/"));
    }
}

Test(requests, an_approved_host_takes_just_the_requests_that_were_asked_for)
{
    static const char *const cases[][3] = {
        {"'allow':[" GET_ONLY "],'public':true", "'allow':['*.x.test:8443']", "a.x.test:8443"},
        {"'allow':[" GET_ONLY ",{'host':'a.x.test:444','methods':['PUT']}],"
         "'credentials':[{'env':'K','hosts':['a.x.test']}]",
         "'public':true", "a.x.test:443"},
    };
    CTX(cx);
    const struct view view = {0};
    EACH_OF (row, cases) {
        struct policy asked = with_net(&cx, (*row)[0]), ceiling = with_net(&cx, (*row)[1]);
        capabilities wanted = capabilities_of(&cx, &asked, &view);
        capabilities most = capabilities_of(&cx, &ceiling, &view);
        capabilities approved = capabilities_meet(&cx, &wanted, &most);
        struct policy narrow, answered = {0}, in_proxy = {0};
        cr_assert(policy_narrow(&cx, &asked, &(struct facts){.view = &view}, &approved, &narrow));
        struct flat writer = flat_writer(&cx);
        flat_policy(&writer, &narrow);
        flat_hosts(&writer, &narrow);
        struct flat reader = flat_reader(&cx, writer.bytes, writer.at);
        flat_policy(&reader, &answered);
        flat_hosts(&reader, &in_proxy);
        struct host_entry target = host(&cx, (*row)[2]);
        const struct policy *const copies[] = {&answered, &in_proxy};
        EACH_OF (copy, copies) {
            cr_expect(policy_reaches(*copy, &target) && policy_limits_requests(*copy));
            cr_expect_null(request_refusal(&cx, *copy, &target, "GET", "/"));
            cr_expect_not_null(request_refusal(&cx, *copy, &target, "PUT", "/"), "%s", (*row)[2]);
        }
    }
}
