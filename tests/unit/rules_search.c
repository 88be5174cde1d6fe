/* What planning cannot read in full is a gap. */
#include "base/path.h"
#include "base/text.h"
#include "plan_support.h"

static const char *endless; /* a folder with as many entries as are asked for */

static folder_entries endless_list(struct ctx *cx, const char *path, size_t most)
{
    if (!streq(path, endless))
        return fake_list(cx, path, most);
    folder_entries entries = {0};
    while (entries.n < most)
        PUSH(cx, entries, {"file", NODE_FILE});
    return entries;
}

static const char *unlistable;

static folder_entries failing_list(struct ctx *cx, const char *path, size_t most)
{
    if (streq(path, unlistable))
        return (folder_entries){.error = EACCES};
    return fake_list(cx, path, most);
}

static const char *gaps_of(struct ctx *cx, const struct facts *facts, const char *members)
{
    strings ids = {0};
    const struct plan *plan = plan_with(cx, facts, members);
    EACH (found, plan->shortfalls)
        if (found->support == SUPPORT_GAP)
            PUSH(cx, ids, found->id);
    return joined(cx, &ids, " ");
}

Test(rules_search, a_folder_past_the_bound_is_a_gap_where_that_matters)
{
    CTX(cx);
    struct facts *facts = host(&cx, T1);
    struct view view = *facts->view;
    view.list = endless_list;
    facts->view = &view;
    put(&cx, NODE_FOLDER, WORK "/.idea", NULL);
    static const char *const cases[][3] = {
        {WORK "/.idea", WRITES, "protect-search"},
        {WORK "/.idea", WRITES ",'accept':['drop-protect']", ""},
        {WORK "/.idea", WRITES ",'waive':[{'class':'trust-handoff','path':'.idea'}]", ""},
        {WORK "/src", "'fs':{'write':['.'],'protect':['src']}", "protect-search"},
        {WORK "/src", "'fs':{'read':['.'],'protect':['src']}", ""},
        {WORK "/src", "'fs':{'read':['.'],'hide':['src']}", "hide-search"},
        {WORK "/src", WRITES, ""},
        {HOME "/.ssh", WRITES, "secrets-search"},
        {HOME "/.ssh", WRITES ",'waive':[{'class':'secrets','path':'~/.ssh'}]", ""}};
    EACH_OF (row, cases) {
        endless = (*row)[0];
        const char *found = gaps_of(&cx, facts, (*row)[1]);
        cr_expect(streq(found, (*row)[2]), "%s: <%s>", (*row)[1], found);
    }
}

Test(rules_search, a_folder_whose_names_are_needed_and_cannot_be_listed_is_a_gap)
{
    CTX(cx);
    struct facts *facts = host(&cx, T1);
    struct view view = *facts->view;
    view.list = failing_list;
    facts->view = &view;
    static const char *const cases[][3] = {
        {"/home", "'fs':{'read':['/']}", "secrets-search"},
        {"/home", "'fs':{'read':['/'],'write':['.']},'waive':['secrets']", "protect-search"},
        {"/home", WRITES, ""},
        {HOME, WRITES, "secrets-search protect-search"},
        {WORK, WRITES, "protect-search"}};
    EACH_OF (row, cases) {
        unlistable = (*row)[0];
        const char *found = gaps_of(&cx, facts, (*row)[1]);
        cr_expect(streq(found, (*row)[2]), "%s, %s: <%s>", unlistable, (*row)[1], found);
    }
}

static struct facts *host_with_closed(struct ctx *cx, const char *folder)
{
    static struct view view;
    struct facts *facts = host(cx, T1);
    view = *facts->view;
    view.list = failing_list;
    facts->view = &view;
    put(cx, NODE_FILE, "/home/other/.ssh/id", "");
    put(cx, NODE_FILE, "/home/other/.claude.json.1", "");
    unlistable = folder;
    fake_find(folder)->foreign = true;
    return facts;
}

static bool is_granted(const struct plan *plan, const char *path)
{
    EACH (grant, plan->grants)
        if (path_within(path, grant->path))
            return true;
    return false;
}

Test(rules_search, homes_that_cannot_be_listed_are_not_granted)
{
    CTX(cx);
    struct facts *facts = host_with_closed(&cx, "/home");
    facts->home = NULL;
    facts->homes.n = 0;
    static const char *const policies[] = {
        "'fs':{'read':['/']}", "'fs':{'read':['/'],'write':['.']}",
        "'fs':{'read':['/']},'waive':[{'class':'persistence','path':'/home/other'}]"};
    EACH_OF (policy, policies) {
        cr_expect_str_eq(gaps_of(&cx, facts, *policy), "");
        const struct plan *plan = plan_with(&cx, facts, *policy);
        cr_expect(is_granted(plan, "/usr/bin/sh"), "%s", *policy);
        cr_expect_not(is_granted(plan, "/home/other/.ssh/id"), "%s", *policy);
    }
    cr_expect(strstr(gaps_of(&cx, facts, "'fs':{'write':['/home']}"), "secrets-search"));
}

Test(rules_search, anothers_closed_home_is_a_gap_only_where_it_is_granted_whole)
{
    CTX(cx);
    struct facts *facts = host_with_closed(&cx, "/home/other");
    const char *reads = "'fs':{'read':['/'],'write':['.']}";
    cr_expect_str_eq(gaps_of(&cx, facts, reads), "");
    cr_expect_not(is_granted(plan_with(&cx, facts, reads), "/home/other/.claude.json.1"));
    cr_expect(strstr(gaps_of(&cx, facts, "'fs':{'write':['/home/other']}"), "secrets-search"));
    cr_expect_null(try_plan(&cx, facts, "'fs':{'read':['/home/other/.claude.json.1']}"));
    cr_expect(strstr(cx.error.message, "hard-deny class secrets"));
}

Test(rules_search, an_unreadable_list_of_people_is_a_gap)
{
    CTX(cx);
    struct facts *facts = host(&cx, T1);
    cr_expect_str_eq(gaps_of(&cx, facts, WRITES), "");
    facts->homes_error = EACCES;
    cr_expect_str_eq(gaps_of(&cx, facts, WRITES), "secrets-search");
}

Test(rules_search, a_path_that_a_missing_folder_could_turn_elsewhere_is_a_gap)
{
    CTX(cx);
    struct facts *facts = host(&cx, T1);
    cr_expect_str_eq(gaps_of(&cx, facts, "'fs':{'write':['.'],'protect':['src/../a']}"), "");
    cr_expect_str_eq(gaps_of(&cx, facts, "'fs':{'write':['.'],'protect':['gone/../a']}"),
                     "protect-search");
}

Test(rules_search, the_home_of_a_named_user_is_looked_up)
{
    CTX(cx);
    put(&cx, NODE_FILE, HOME "/.gitconfig", "[core]\nhooksPath = ~me/work/hooks\n");
    const struct plan *plan = plan_on(&cx, T1, WRITES);
    expect_rights(plan, WORK "/hooks/pre-commit", "r");
    expect_rights(plan, WORK "/other", "rw");
}

static struct node linked_look(const char *path)
{
    struct node node = fake_look(path);
    node.names += streq(path_name(path), "linked");
    return node;
}

static void run_backwards(struct ctx *cx, const struct tasks *tasks)
{
    for (size_t index = tasks->count; index--;)
        tasks->run(cx, tasks->shared, index);
}

Test(rules_search, what_comes_within_the_bound_does_not_depend_on_the_order_of_tasks)
{
    CTX(cx);
    struct facts *facts = host(&cx, T1);
    struct view view = *facts->view;
    view.list = endless_list;
    view.look = linked_look;
    facts->view = &view;
    put(&cx, NODE_FILE, HOME "/.ssh/first/linked", "");
    put(&cx, NODE_FOLDER, endless = HOME "/.ssh/second", NULL);
    put(&cx, NODE_FILE, HOME "/.ssh/third/linked", "");
    const struct policy *bound = plan_with(&cx, facts, WRITES)->rules.policy;
    task_runner *const runners[] = {run_one_by_one, run_backwards};
    EACH_OF (runner, runners) {
        struct rules rules;
        struct gatherer *g = rules_gather_writable(&cx, bound, facts, *runner, &rules);
        cr_assert(g && rules_gather_rest(g), "%s", cx.error.message);
        cr_assert_eq(rules.denied_files.n, 1);
        cr_expect_str_eq(rules.denied_files.at->path, HOME "/.ssh/first/linked");
    }
}
