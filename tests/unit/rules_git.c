#include "plan_support.h"
#include "rules/repository.h"

Test(rules_git, a_repository_is_the_users_own_and_below_every_home)
{
    CTX(cx);
    const struct facts *facts = host(&cx, T2);
    const char *folder = WORK "/a/b/c";
    put(&cx, NODE_FOLDER, HOME "/.git", NULL);
    put(&cx, NODE_LINK, WORK "/a/b/.git", HOME "/.git");
    put(&cx, NODE_FOLDER, WORK "/a/.git", NULL);
    fake_find(WORK "/a/.git")->foreign = true;
    cr_expect_str_eq(repository_of(&cx, facts, folder), folder);
    put(&cx, NODE_FILE, WORK "/.git", "");
    cr_expect_str_eq(repository_of(&cx, facts, folder), WORK);
    put(&cx, NODE_FOLDER, WORK "/a/b/c/.git", NULL);
    cr_expect_str_eq(repository_of(&cx, facts, folder), folder);
}

Test(rules_git, relative_paths_that_run_are_listed_once)
{
    CTX(cx);
    put(&cx, NODE_FILE, HOME "/.gitconfig",
        "[core]\nhooksPath = ./ci//hooks/\nexcludesFile = ignored\neditor = node .\n"
        "pager = /usr/bin/less\nfsmonitor = ./src\n[init]\ntemplateDir = ./t\n");
    put(&cx, NODE_FILE, WORK "/.git/config",
        "[core]\nhooksPath = ci/hooks\nworktree = ..\n[diff]\nexternal = ../bin/diff\n");
    const struct plan *plan = plan_on(&cx, T2, WRITES);
    cr_expect_str_eq(joined(&cx, &plan->rules.top_paths, " "), "ci/hooks t ../bin/diff");
}

Test(rules_git, only_the_users_settings_say_that_lfs_is_used)
{
    CTX(cx);
    const char *lfs = "[filter \"lfs\"]\nprocess = git-lfs filter-process\n";
    put(&cx, NODE_FILE, WORK "/.git/config", lfs);
    put(&cx, NODE_FILE, HOME "/.gitconfig", "[filter \"lfs\"]\nrequired\nclean =\n");
    cr_expect_not(plan_on(&cx, T2, WRITES)->rules.uses_lfs);
    fake_find(HOME "/.gitconfig")->text = lfs;
    cr_expect(plan_on(&cx, T2, WRITES)->rules.uses_lfs);
}
