#include "plan_support.h"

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
