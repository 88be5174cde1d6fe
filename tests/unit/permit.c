#include "launch/approval.h"
#include "permit/settings.h"
#include "permit/store.h"
#include "policy/flat.h"
#include "policy_support.h"

static struct node all_folders(const char *path)
{
    (void)path;
    return (struct node){.type = NODE_FOLDER};
}

static const struct view view = {.look = all_folders};

static capabilities can(struct ctx *cx, const char *members)
{
    struct policy policy = parsed(cx, members);
    return capabilities_of(cx, &policy, &view);
}

static const char *words(struct ctx *cx, capabilities list)
{
    const char *text = "";
    EACH (c, list)
        text = format(cx, "%s%s%s", text, *text ? " " : "", capability_text(cx, *c));
    return text;
}

Test(permit, two_sets_meet_in_what_both_allow_and_either_denies)
{
    static const char *const cases[][3] = {
        {"'fs':{'write':['/a']}", "'fs':{'read':['/']}", "read=/a"},
        {"'fs':{'write':['/a']}", "'fs':{'write':['/a/b','/ab']}", "read=/a/b write=/a/b"},
        {"'fs':{'read':['/']}", "'fs':{'read':['/dev/sda','/proc/1']}", ""},
        {"'fs':{'read':[{'literal':'/a'}]}", "'fs':{'read':['/a']}", "read=literal:/a"},
        {"'fs':{'read':[{'literal':'/a'}]}", "'fs':{'read':['/a/b']}", ""},
        {"'fs':{'hide':['/a']}", "'fs':{'protect':['/b']}", "deny-write=/b deny=/a"},
        {"'fs':{'read':['/a']},'process':{'exec':'any'}", "'fs':{'exec':['/a']}",
         "read=/a map-executable=/a"},
        {"'net':'all'", "'net':{'allow':['a.test']}", "loopback host=a.test"},
        {"'net':'all'", "'ipc':{'unix_sockets':['/s']},'process':{'fork':true}", ""},
        {"'net':{'allow':['*.a.test:443']}",
         "'net':{'allow':['x.a.test:443','y.a.test:80','xa.test:443','a.test:443']}",
         "loopback host=x.a.test:443"},
    };
    CTX(cx);
    EACH_OF (row, cases) {
        capabilities a = can(&cx, (*row)[0]), b = can(&cx, (*row)[1]);
        cr_expect_str_eq(words(&cx, capabilities_meet(&cx, &a, &b)), (*row)[2]);
        cr_expect_str_eq(words(&cx, capabilities_meet(&cx, &b, &a)), (*row)[2]);
    }
}

Test(permit, narrowing_keeps_only_the_approved_hosts_and_drops_an_idle_upstream)
{
    static const char *const cases[][2] = {
        {"'net':{'allow':['a.test']}", "'net':{'allow':['a.test'],'upstream':'http://p.test'}"},
        {"'net':{'listen':[80]}", "'net':{'listen':[80]}"},
        {"'net':'loopback'", "'net':'loopback'"},
        {"", ""},
    };
    CTX(cx);
    EACH_OF (row, cases) {
        struct policy policy = parsed(
            &cx, "'net':{'allow':['a.test','b.test'],'listen':[80],'upstream':'http://p.test'}");
        capabilities approved = can(&cx, (*row)[0]);
        cr_assert(policy_narrow(&cx, &policy, &(struct facts){.view = &view}, &approved, &policy));
        expect_form(&cx, &policy, (*row)[1]);
    }
}

Test(permit, a_denial_that_the_approver_added_cannot_be_dropped_by_the_policy)
{
    CTX(cx);
    struct policy policy = parsed(&cx, "'accept':['drop-hide','stay-parent']");
    capabilities approved = can(&cx, "'fs':{'hide':['/a']}");
    cr_assert(policy_narrow(&cx, &policy, &(struct facts){.view = &view}, &approved, &policy));
    expect_form(&cx, &policy,
                "'fs':{'hide':[{'path':'/a','optional':true}]},'accept':['stay-parent']");
}

Test(permit, a_link_that_moves_during_planning_is_noticed)
{
    CTX(cx);
    struct policy policy = parsed(&cx, "'fs':{'read':['/a']}");
    struct approval approved = {.program = "true"};
    PUSH(&cx, approved.paths, *policy.rules.at);
    struct plan plan = {.policy = &policy, .guard = true};
    PUSH(&cx, plan.rules.table, {"/a", EFFECT_ALLOW, .origin = policy.rules.at->origin});
    cr_expect(approval_check_plan(&cx, &plan, &approved));
    plan.rules.table.at->path = "/b";
    cr_expect_not(approval_check_plan(&cx, &plan, &approved));
}

Test(permit, every_looser_setting_is_beyond_a_ceiling_and_shows_in_the_request)
{
    static const char *const looser_and_tighter[][2] = {
        {"'base':'developer'", "'base':'system'"},
        {"'fs':{'tmp':true}", ""},
        {"'net':{'allow':['a.test'],'upstream':'http://p.test'}", "'net':{'allow':['a.test']}"},
        {"'ipc':{'shm':true}", ""},
        {"'ipc':{'sysv':true}", ""},
        {"'ipc':{'pty':true}", ""},
        {"'process':{'exec':'any'}", ""},
        {"", "'process':{'exec':'never'}"},
        {"", "'process':{'map_exec':'granted'}"},
        {"'process':{'signals':'same-user'}", ""},
        {"", "'process':{'die_with_owner':true}"},
        {"", "'fs':{'undo':true}"},
        {"'env':{'pass':['A']}", "'env':{'pass':['A'],'set':{'A':'1'}}"},
        {"'env':{'inherit':true}", "'env':{'inherit':true,'set':{'A':'1'}}"},
        {"'env':{'pass':['A*']}", "'env':{'pass':['AB*']}"},
        {"'env':{'set':{'A':'1'}}", "'env':{'set':{'A':'2'}}"},
        {"'env':{'inherit':true}", ""},
        {"", "'env':{'drop':['A']}"},
        {"", "'limits':{'nofile':9}"},
        {"'limits':{'core_bytes':9}", ""},
        {"'tty':'inherit'", ""},
        {"'waive':['secrets']", "'waive':[{'class':'secrets','path':'/a'}]"},
        {"'accept':['drop-hide']", ""},
    };
    CTX(cx);
    EACH_OF (row, looser_and_tighter) {
        struct policy loose = parsed(&cx, (*row)[0]), tight = parsed(&cx, (*row)[1]);
        cr_expect_eq(settings_beyond(&cx, &loose, &tight, &view).n, 1, "%s", (*row)[0]);
        cr_expect_eq(settings_beyond(&cx, &loose, &loose, &view).n, 0, "%s", (*row)[0]);
        permit_settings a = settings_of(&cx, &loose, &view), b = settings_of(&cx, &tight, &view);
        cr_expect(a.n != b.n || !streq(setting_line(&cx, a.at), setting_line(&cx, b.at)), "%s",
                  (*row)[0]);
    }
}

Test(permit, a_record_gives_back_any_path_and_ends_at_its_expiry)
{
    CTX(cx);
    struct permit_request request = {.id = "sha256:1"};
    EACH_OF (field, request.fields)
        *field = "x";
    PUSH(&cx, request.capabilities, {CAN_READ, "/a\\101\n\xff\"\\"});
    struct store store = store_empty(&cx);
    store_put(&cx, &store, &request,
              &(struct permit){.approved = request.capabilities, .expires_at = 100});
    const char *text = json_print(&cx, store.document, false);
    cr_assert(store_parse(&cx, "store", text, strlen(text), true, &store));
    capabilities approved;
    cr_assert(store_decide(&cx, &store, &request, 99, &approved));
    cr_expect_str_eq(words(&cx, approved), words(&cx, request.capabilities));
    cr_expect_not(store_decide(&cx, &store, &request, 100, &approved));
    expect_error(&cx, "approval-required", "expired");
}

Test(permit, a_policy_comes_through_flat_data_whole)
{
    CTX(cx);
    struct policy sent =
        parsed(&cx, "'base':'system','fs':{'read':[{'literal':'/a','optional':true}],'hide':['/b'],"
                    "'tmp':true},'net':{'allow':['*.a.test:443','10.0.0.0/8'],'listen':[80],"
                    "'host_ports':[81],'upstream':'http://u:p@p.test'},'process':{'exec':'never'},"
                    "'env':{'pass':['A'],'drop':['B'],'set':{'C':''}},'limits':{'nofile':9},"
                    "'waive':[{'class':'secrets','path':'/c'}],'accept':['drop-hide']");
    struct flat out = flat_writer(&cx);
    flat_policy(&out, &sent);
    for (size_t size = 0; size <= out.at; size++) {
        struct policy got = {0};
        struct flat in = flat_reader(&cx, out.bytes, size);
        flat_policy(&in, &got);
        cr_assert_eq(in.broken, size < out.at);
        if (in.broken)
            continue;
        cr_expect_str_eq(policy_digest(&cx, &got), policy_digest(&cx, &sent));
        cr_expect_str_eq(got.net.upstream, sent.net.upstream);
        cr_expect_str_eq(got.rules.at->origin.key, sent.rules.at->origin.key);
        for (size_t i = 0; i < sent.net.allow.n; i++)
            cr_expect(host_entry_covers(&got.net.allow.at[i], &sent.net.allow.at[i]));
    }
}

Test(permit, looking_up_what_covers_agrees_with_asking_each_capability)
{
    static const struct capability some[] = {
        {CAN_READ, "/a/b"},
        {CAN_READ, "/"},
        {CAN_READ, "/a"},
        {CAN_READ, "/ab"},
        {CAN_READ, "/a/"},
        {CAN_READ, "/a/../c"},
        {CAN_READ, "literal:/a"},
        {CAN_READ, "/dev/sda"},
        {CAN_WRITE, "/a/b"},
        {CANNOT_TOUCH, "/a"},
        {CANNOT_TOUCH, "glob:/a/*"},
        {CAN_REACH_ALL, ""},
        {CAN_REACH_PUBLIC, ""},
        {CAN_REACH_PORT, "80"},
        {CAN_REACH_HOST, "*.example.com"},
        {CAN_REACH_HOST, "A.example.com."},
        {CAN_REACH_HOST, "a.example.com:443"},
    };
    EACH_OF (first, some)
        EACH_OF (second, some)
            EACH_OF (asked, some) {
                CTX(cx);
                capabilities known = {0}, list = {0};
                PUSH(&cx, known, *first);
                PUSH(&cx, known, *second);
                PUSH(&cx, list, *asked);
                bool covered =
                    capability_covers(*first, *asked) || capability_covers(*second, *asked);
                cr_assert_eq(capabilities_beyond(&cx, &list, &known).n, !covered, "%s under %s",
                             words(&cx, list), words(&cx, known));
            }
}
