#include "base/data.h"
#include "base/path.h"
#include "plan_support.h"
#include "rules/handoff.h"
#include "rules/lists.h"
#include "rules/may.h"
#include "rules/system.h"

static void expect_denied(const struct plan *plan, enum right right, const char *path,
                          enum deny_class class)
{
    CTX(cx);
    expect_class(rules_may(&cx, &plan->rules, right, path), class, path);
}

static void expect_refused(const struct plan *plan, enum change change, const char *path,
                           enum deny_class class)
{
    CTX(cx);
    expect_class(rules_may_change(&cx, &plan->rules, change, path), class, path);
}

static void expect_change(const struct plan *plan, enum change change, const char *path)
{
    CTX(cx);
    cr_expect(rules_may_change(&cx, &plan->rules, change, path).allowed, "change %d of %s", change,
              path);
}

static void expect_in_workspace(const struct plan *plan, const char *const *names,
                                const char *rights)
{
    CTX(cx);
    for (; *names; names++)
        expect_rights(plan, path_join(&cx, WORK, *names), rights);
}

Test(rules_may, a_rule_covers_its_tree_and_no_more)
{
    CTX(cx);
    const struct plan *plan =
        plan_on(&cx, T2, "'fs':{'read':['~/notes'],'write':['src'],'exec':['/usr']}");
    expect_rights(plan, HOME "/notes/new/file", "r");
    expect_rights(plan, WORK "/src/main.c", "rw");
    expect_rights(plan, "/usr/bin/sh", "rx");
    expect_rights(plan, HOME "/notes2", "");
    expect_rights(plan, HOME, "");
    expect_rights(plan, "/", "");
}

Test(rules_may, exec_any_makes_what_is_readable_executable)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, "'fs':{'read':['.']},'process':{'exec':'any'}");
    expect_rights(plan, WORK "/src/main.c", "rx");
    expect_rights(plan, "/usr/bin/sh", "");
}

Test(rules_may, hide_beats_protect_beats_allow_even_a_deeper_one)
{
    CTX(cx);
    put(&cx, NODE_FILE, WORK "/docs/a", "");
    const struct plan *plan = plan_on(
        &cx, T1,
        "'fs':{'hide':['src'],'protect':['src','docs'],'write':['.','src/main.c','docs/a']}");
    expect_rights(plan, WORK "/src/main.c", "");
    expect_rights(plan, WORK "/docs/a", "r");
    expect_rights(plan, WORK "/other", "rw");
    const struct rule *rule = rules_may(&cx, &plan->rules, MAY_WRITE, WORK "/docs/a").rule;
    cr_assert_not_null(rule);
    cr_expect_str_eq(rule->origin.key, "fs.protect[1]");
}

Test(rules_may, a_missing_path_is_an_error_only_for_a_required_allow_rule)
{
    CTX(cx);
    plan_on(&cx, T2, "'fs':{'read':[{'path':'gone','optional':true}],'hide':['gone']}");
    cr_expect_null(try_plan(&cx, host(&cx, T2), "'fs':{'read':['gone']}"));
    expect_error(&cx, "missing-path", "fs.read[0]: " WORK "/gone does not exist");
}

Test(rules_may, a_grant_of_the_root_leaves_out_secrets_devices_and_processes)
{
    CTX(cx);
    put(&cx, NODE_FILE, "/home/you/.aws/credentials", "");
    const struct plan *plan = plan_on(&cx, T2, "'fs':{'read':['/']}");
    expect_rights(plan, "/etc/passwd", "r");
    expect_denied(plan, MAY_READ, "/etc/shadow", CLASS_SECRETS);
    expect_denied(plan, MAY_READ, HOME "/.ssh/id", CLASS_SECRETS);
    expect_denied(plan, MAY_READ, "/home/you/.aws/credentials", CLASS_SECRETS);
    expect_denied(plan, MAY_READ, "/proc/1/environ", CLASS_PROCESS_ACCESS);
    expect_rights(plan, "/dev/sda", "");
}

Test(rules_may, a_rule_inside_a_class_is_an_error_that_names_the_waiver)
{
    CTX(cx);
    cr_expect_null(try_plan(&cx, host(&cx, T2), "'fs':{'read':['~/.ssh/id']}"));
    expect_error(&cx, "hard-deny", "secrets=" HOME "/.ssh/id");
    cr_expect_null(try_plan(&cx, host(&cx, T2), "'fs':{'write':['/dev/shm']}"));
    expect_error(&cx, "hard-deny", "ipc.shm");
}

Test(rules_may, a_waiver_lifts_one_class_at_one_path_and_grants_nothing)
{
    CTX(cx);
    put(&cx, NODE_FILE, HOME "/.ssh/known_hosts", "");
    const char *waiver = "'waive':[{'class':'secrets','path':'~/.ssh/known_hosts'}]";
    const struct plan *plan = plan_on(&cx, T2, format(&cx, "'fs':{'read':['~']},%s", waiver));
    expect_rights(plan, HOME "/.ssh/known_hosts", "r");
    expect_rights(plan, HOME "/.ssh/id", "");
    cr_expect_not(rules_waive(&plan->rules, CLASS_PERSISTENCE, HOME "/.ssh/known_hosts"));
    expect_rights(plan_on(&cx, T2, waiver), HOME "/.ssh/known_hosts", "");
}

Test(rules_may, a_whole_waiver_leaves_other_classes_and_the_policys_own_denials)
{
    CTX(cx);
    const struct plan *plan =
        plan_on(&cx, T1, "'fs':{'write':['~'],'hide':['~/.aws']},'waive':['secrets']");
    expect_rights(plan, HOME "/.ssh/id", "rw");
    expect_rights(plan, HOME "/.aws/credentials", "");
    expect_denied(plan, MAY_WRITE, HOME "/.bashrc", CLASS_TRUST_HANDOFF);
    expect_denied(plan, MAY_WRITE, HOME "/.config/autostart/x.desktop", CLASS_PERSISTENCE);
}

Test(rules_may, a_class_follows_links_and_variables)
{
    CTX(cx);
    put(&cx, NODE_FILE, HOME "/notes/key", "");
    put(&cx, NODE_LINK, HOME "/.ssh/id_other", "../notes/key");
    struct facts *facts = host(&cx, T2);
    facts->environment =
        (char *[]){"GNUPGHOME=" HOME "/notes/gpg", "XDG_CONFIG_HOME=" HOME "/notes/config", NULL};
    const struct plan *plan = plan_with(&cx, facts, "'fs':{'read':['~/notes']}");
    expect_rights(plan, HOME "/notes/todo", "r");
    expect_denied(plan, MAY_READ, HOME "/notes/key", CLASS_SECRETS);
    expect_denied(plan, MAY_READ, HOME "/notes/gpg/ring", CLASS_SECRETS);
    expect_denied(plan, MAY_READ, HOME "/notes/config/gh/hosts.yml", CLASS_SECRETS);
}

Test(rules_may, a_link_is_followed_from_a_folder_that_no_grant_reaches)
{
    CTX(cx);
    put(&cx, NODE_FOLDER, HOME "/.config/code", NULL);
    put(&cx, NODE_LINK, HOME "/.config/Code/User/mcp.json", HOME "/notes/servers");
    put(&cx, NODE_LINK, HOME "/.local/share", HOME "/notes/share");
    const struct plan *plan = plan_on(&cx, T2, "'fs':{'read':['~/notes']}");
    expect_rights(plan, HOME "/notes/todo", "r");
    expect_denied(plan, MAY_READ, HOME "/notes/servers", CLASS_SECRETS);
    expect_denied(plan, MAY_READ, HOME "/notes/share/opencode/auth.json", CLASS_SECRETS);
}

Test(rules_may, what_the_developer_base_runs_from_a_home_is_protected_there)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, "'fs':{'write':['~']},'waive':['secrets']");
    size_t checked = 0;
    for (const struct base_list *list = system_of(plan->facts)->bases; list->paths; list++) {
        if (!(list->rights & MAY_EXEC))
            continue;
        EACH_IN_DATA (path, list->paths) {
            if (!path_at_home(path))
                continue;
            expect_denied(plan, MAY_WRITE, path_expand(&cx, HOME, path), CLASS_TRUST_HANDOFF);
            checked++;
        }
    }
    cr_expect_gt(checked, 20);
}

Test(rules_may, a_secret_linked_to_a_device_or_a_public_file_does_not_hide_it)
{
    CTX(cx);
    put(&cx, NODE_LINK, HOME "/.netrc", "/dev/null");
    put(&cx, NODE_LINK, HOME "/.npmrc", "/usr/share/npmrc");
    put(&cx, NODE_FILE, "/usr/share/npmrc", "");
    fake_find("/usr/share/npmrc")->foreign = true;
    const struct plan *plan = plan_on(&cx, T2, "'base':'system'");
    expect_rights(plan, "/dev/null", "rw");
    expect_rights(plan, "/usr/share/npmrc", "rx");
}

Test(rules_may, an_engines_socket_is_known_by_name_in_any_folder)
{
    CTX(cx);
    put(&cx, NODE_SOCKET, WORK "/docker.sock", NULL);
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    expect_denied(plan, MAY_CONNECT, WORK "/docker.sock", CLASS_CONTAINER_ENGINES);
    expect_refused(plan, CHANGE_REMOVE_FILE, WORK "/docker.sock", CLASS_CONTAINER_ENGINES);
    expect_denied(plan, MAY_CONNECT, WORK "/src/S.gpg-agent.ssh", CLASS_SERVICE_HANDOFF);
    cr_expect(rules_may(&cx, &plan->rules, MAY_CONNECT, WORK "/app.sock").allowed);
}

Test(rules_may, the_launchers_own_files_are_protected_whatever_is_waived)
{
    CTX(cx);
    struct facts *facts = host(&cx, T2);
    PUSH(&cx, facts->own_files, WORK "/policy.json");
    expect_rights(plan_with(&cx, facts, WRITES ",'waive':['trust-handoff']"), WORK "/policy.json",
                  "r");
}

Test(plan_handoff, every_name_is_protected_at_the_top_before_it_exists_and_free_below)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    const struct plan *waived = plan_on(&cx, T2, WRITES ",'waive':['trust-handoff']");
    expect_in_workspace(plan, handoff_names, "r");
    expect_in_workspace(waived, handoff_names, "rw");
    expect_in_workspace(plan, LIST(".vscode/tasks.json", ".git", ".git/hooks/pre-commit"), "r");
    for (const char *const *name = handoff_names; *name; name++)
        expect_rights(plan, path_join(&cx, WORK "/node_modules/x", *name), "rw");
    expect_in_workspace(plan, LIST(".envrc.example", ".gitignore", "Makefile"), "rw");
}

Test(plan_handoff, a_pattern_holds_within_one_name)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    expect_in_workspace(plan, LIST("mise.a.b.toml", "lefthook.yml", "mise/config.ci.toml"), "r");
    expect_in_workspace(plan, LIST("mise.a/b.toml", "mise.tom", "mise.a.toml~", "m"), "rw");
}

Test(plan_handoff, a_tree_passes_a_name_only_in_it_or_at_its_first_part)
{
    cr_expect(passes_handoff_name("/a/.github"));
    cr_expect(passes_handoff_name("/.github/Hooks/a"));
    cr_expect(passes_handoff_name("/a/.git/objects"));
    cr_expect(passes_handoff_name("/a/.jj/repo"));
    cr_expect_not(passes_handoff_name("/a/.jj/repo/store"));
    cr_expect_not(passes_handoff_name("/.github/workflows"));
    cr_expect_not(passes_handoff_name("/home/me/.config/app"));
    cr_expect_not(passes_handoff_name(""));
}

Test(plan_handoff, a_repository_that_appears_later_has_a_top_too)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    expect_rights(plan, WORK "/sub/.envrc", "rw");
    put(&cx, NODE_FOLDER, WORK "/sub/.git", NULL);
    expect_rights(plan, WORK "/sub/.envrc", "r");
}

Test(plan_handoff, git_can_commit_but_not_change_what_it_runs)
{
    CTX(cx);
    put(&cx, NODE_FILE, WORK "/.git/modules/a/b/config", "");
    put(&cx, NODE_FOLDER, WORK "/.git/modules/a/b/objects", NULL);
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    expect_in_workspace(plan,
                        LIST(".git/index.lock", ".git/HEAD", ".git/objects/ab/cd",
                             ".git/refs/heads/config", ".git/modules/a/b/refs/heads/config"),
                        "rw");
    expect_in_workspace(plan,
                        LIST(".git/config", ".git/commondir", ".git/modules/a/b/config",
                             ".git/modules/a/b/hooks/x", ".git/worktrees/w/config.worktree",
                             "deep/er/.git/config"),
                        "r");
}

Test(plan_handoff, where_links_and_gits_settings_lead_is_protected)
{
    CTX(cx);
    put(&cx, NODE_FILE, WORK "/.git/config", "[include]\npath = ../shared\n");
    put(&cx, NODE_FILE, WORK "/shared", "[core]\nhooksPath = ci/hooks\n[include]\npath = shared\n");
    put(&cx, NODE_LINK, WORK "/.git/hooks/pre-push", "../../ci/push");
    put(&cx, NODE_LINK, WORK "/.envrc", "ci/env");
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    expect_in_workspace(plan, LIST("shared", "ci/hooks/pre-commit", "ci/push", "ci/env"), "r");
    expect_rights(plan, WORK "/ci/other", "rw");
}

Test(plan_handoff, a_worktree_reaches_its_repository_only_if_that_points_back)
{
    CTX(cx);
    put(&cx, NODE_FILE, WORK "/.git", "gitdir: /repo/.git/worktrees/w\n");
    put(&cx, NODE_FILE, "/repo/.git/worktrees/w/commondir", "../..\n");
    put(&cx, NODE_FILE, "/repo/.git/worktrees/w/gitdir", "/elsewhere/.git\n");
    expect_rights(plan_on(&cx, T2, WRITES), "/repo/.git/objects/ab", "");
    fake_find("/repo/.git/worktrees/w/gitdir")->text = WORK "/.git\n";
    expect_rights(plan_on(&cx, T2, WRITES), "/repo/.git/objects/ab", "");
    put(&cx, NODE_FOLDER, "/repo/.git/objects", NULL);
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    expect_rights(plan, "/repo/.git/objects/ab", "rw");
    expect_rights(plan, "/repo/.git/hooks/pre-commit", "r");
    expect_rights(plan, "/repo/README", "");
    expect_rights(plan_on(&cx, T2, "'fs':{'read':['.']}"), "/repo/.git/objects/ab", "r");
}

Test(plan_handoff, nothing_is_protected_in_the_runs_tmp)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, "'fs':{'tmp':true}");
    expect_rights(plan, "/tmp/cage-1/clone/.git/config", "rwx");
    expect_rights(plan, "/tmp/other", "");
    expect_refused(plan, CHANGE_MOVE_FOLDER_OR_LINK, "/tmp/cage-1", CLASS_RENAME_ANCHORS);
}

Test(plan_anchors, the_way_to_a_protected_path_can_be_neither_moved_nor_replaced)
{
    CTX(cx);
    const char *rules = "'fs':{'write':['.'],'protect':['a/b/file']}";
    const struct plan *plan = plan_on(&cx, T2, rules);
    expect_refused(plan, CHANGE_MOVE_FOLDER_OR_LINK, WORK "/a", CLASS_RENAME_ANCHORS);
    expect_refused(plan, CHANGE_MOVE_FOLDER_OR_LINK, WORK "/a/b", CLASS_RENAME_ANCHORS);
    expect_refused(plan, CHANGE_PLACE_FOLDER_OR_LINK, WORK "/a/b", CLASS_NONE);
    expect_refused(plan, CHANGE_PLACE_FILE, WORK "/a", CLASS_NONE);
    expect_change(plan, CHANGE_MAKE_FOLDER, WORK "/a");
    expect_change(plan, CHANGE_MOVE_FOLDER_OR_LINK, WORK "/a/c");
    expect_change(plan_on(&cx, T2, format(&cx, "%s,'waive':['rename-anchors']", rules)),
                  CHANGE_MOVE_FOLDER_OR_LINK, WORK "/a");
}

Test(plan_anchors, a_writable_root_stays_where_it_is)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, "'fs':{'write':['.','src']}");
    expect_refused(plan, CHANGE_MOVE_FOLDER_OR_LINK, WORK, CLASS_RENAME_ANCHORS);
    expect_refused(plan, CHANGE_REMOVE_FOLDER, WORK, CLASS_RENAME_ANCHORS);
    expect_refused(plan, CHANGE_MOVE_FOLDER_OR_LINK, WORK "/src", CLASS_RENAME_ANCHORS);
}

Test(plan_anchors, the_first_part_of_a_protected_name_is_made_only_by_mkdir)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    expect_change(plan, CHANGE_MAKE_FOLDER, WORK "/.cargo");
    expect_change(plan, CHANGE_PLACE_FILE, WORK "/.cargo/other");
    expect_refused(plan, CHANGE_PLACE_FOLDER_OR_LINK, WORK "/.cargo", CLASS_TRUST_HANDOFF);
    expect_refused(plan, CHANGE_PLACE_FILE, WORK "/.cargo", CLASS_TRUST_HANDOFF);
    expect_refused(plan, CHANGE_MOVE_FOLDER_OR_LINK, WORK "/.cargo", CLASS_RENAME_ANCHORS);
}

Test(plan_anchors, a_first_part_that_may_be_a_file_is_still_never_a_link)
{
    CTX(cx);
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    expect_change(plan, CHANGE_MAKE_FOLDER, WORK "/.config");
    expect_change(plan, CHANGE_PLACE_FILE, WORK "/.config");
    expect_refused(plan, CHANGE_PLACE_FOLDER_OR_LINK, WORK "/.config", CLASS_TRUST_HANDOFF);
}

Test(plan_case, other_spellings_are_protected_only_where_the_file_system_folds_them)
{
    CTX(cx);
    const char *const *spellings =
        LIST(".ENVRC", ".Git/Config", "MAKEFILE", ".envrc.", ".v\u017fcode/x", "Ma\u212aefile",
             ".g\u200cit/hooks/x", "M\u034fake\ufe0ffile", "Makefile\U000e0001\u00ad");
    const struct plan *plan = plan_on(&cx, T2, "'fs':{'write':['.'],'protect':['Makefile']}");
    expect_in_workspace(plan, spellings, "rw");
    disk.folds_case = true;
    expect_in_workspace(plan, spellings, "r");
    expect_in_workspace(plan, LIST("README", "notes."), "rw");
}

Test(plan_case, another_spelling_of_a_grant_in_the_home_is_not_private)
{
    CTX(cx);
    struct facts *facts = host(&cx, T1);
    facts->private_home.path = HOME;
    const struct plan *plan = plan_with(&cx, facts, "'fs':{'write':['.'],'home':'project'}");
    const char *path = HOME "/WORK/.envrc";
    cr_expect(rules_may(&cx, &plan->rules, MAY_WRITE, path).allowed);
    disk.folds_case = true; /* the kernel would reach the workspace */
    cr_expect_not(rules_may(&cx, &plan->rules, MAY_WRITE, path).allowed);
    cr_expect(rules_may(&cx, &plan->rules, MAY_WRITE, HOME "/other/.envrc").allowed);
}

Test(plan_case, folding_never_widens_an_allow_rule)
{
    CTX(cx);
    disk.folds_case = true;
    expect_rights(plan_on(&cx, T2, WRITES), HOME "/WORK/file", "");
}

/* Returns whether the short cut applies. */
static bool expect_ordinary_only_if_allowed(const struct rules *rules, const char *path)
{
    CTX(cx);
    const struct rule *tree = ordinary_tree_over(&cx, rules, path_parent(&cx, path));
    if (!tree || !is_ordinary_name(rules, path_name(path)))
        return false;
    const enum change changes[] = {CHANGE_MAKE_FOLDER,          CHANGE_REMOVE_FOLDER,
                                   CHANGE_PLACE_FILE,           CHANGE_REMOVE_FILE,
                                   CHANGE_PLACE_FOLDER_OR_LINK, CHANGE_MOVE_FOLDER_OR_LINK};
    EACH_OF (change, changes) {
        struct verdict verdict = rules_may_change(&cx, rules, *change, path);
        cr_expect(verdict.allowed && verdict.rule == tree, "change %d of %s", *change, path);
    }
    cr_expect(rules_may(&cx, rules, MAY_READ, path).allowed, "%s", path);
    cr_expect_eq(handoff_at(&cx, rules, path), HANDOFF_NONE, "%s", path);
    return true;
}

Test(rules_may, an_ordinary_name_gets_the_verdict_of_its_tree)
{
    CTX(cx);
    disk.folds_case = true;
    put(&cx, NODE_FOLDER, WORK "/top/.git", "");
    put(&cx, NODE_SOCKET, WORK "/plain/docker.sock", "");
    const char *const parts[] = {"HEAD", "objects", "refs"};
    EACH_OF (part, parts)
        put(&cx, NODE_FILE, path_join(&cx, WORK "/bare", *part), "");
    struct rules rules =
        plan_on(&cx, T1, "'fs':{'write':['.'],'protect':['kept','in/file'],'hide':['hidden']}")
            ->rules;
    PUSH(&cx, rules.top_paths, "scripts/hooks");
    const char *const *const lists[] = {handoff_names, plain_file_names, gitdir_names,
                                        LIST(".git", ".GIT", ".git.", ".g\u200cit", "modules",
                                             "worktrees", "remotes", "branches", "scripts",
                                             "docker.sock", "file", "kept", ".cage-exec-new-1")};
    const char *const folders[] = {"",      "/top", "/bare",   "/plain",   "/kept",
                                   "/KEPT", "/in",  "/hidden", "/top/.git"};
    EACH_OF (folder, folders)
        EACH_OF (list, lists)
            for (const char *const *name = *list; *name; name++) {
                const char *path = format(&cx, WORK "%s/%s", *folder, *name);
                expect_ordinary_only_if_allowed(&rules, path);
                expect_ordinary_only_if_allowed(&rules, path_join(&cx, path, "file"));
            }
    cr_expect(expect_ordinary_only_if_allowed(&rules, WORK "/top/src/main.c"));
    const struct plan *with_pattern =
        plan_on(&cx, T1, "'fs':{'write':['.'],'hide':[{'glob':'**/*.key'}]}");
    cr_expect_not(expect_ordinary_only_if_allowed(&with_pattern->rules, WORK "/plain/a.key"));
    with_pattern = plan_on(&cx, T1, "'fs':{'write':['.'],'protect':[{'glob':'*/keys/*'}]}");
    cr_expect_not(expect_ordinary_only_if_allowed(&with_pattern->rules, WORK "/plain/keys"));
    cr_expect_not(expect_ordinary_only_if_allowed(&with_pattern->rules, WORK "/plain/keys/a/b"));
    cr_expect(expect_ordinary_only_if_allowed(&with_pattern->rules, WORK "/plain/src/main.c"));
}
