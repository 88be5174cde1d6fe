/* The judge of git's configuration. Nothing here connects to anything. */
#include "judge/config.h"
#include "policy_support.h"

#define ALLOWED "'net':{'allow':['example.com','git.example.org:443'],'host_ports':[8080]}"
#define ORIGIN "[remote 'origin']\nurl = https://elsewhere.example/a\n"

/* The refusal, or else the pointers. In the files, ' stands for ". */
static const char *judged(struct ctx *cx, const char *old, const char *new,
                          struct config_change change)
{
    struct policy policy = parsed(cx, ALLOWED);
    change.old = requote(cx, old);
    change.new = requote(cx, new);
    change.old_size = strlen(old);
    change.new_size = strlen(new);
    if (!change.policy)
        change.policy = &policy;
    struct config_verdict verdict = judge_config(cx, change);
    if (verdict.refusal)
        return format(cx, "refused: %s", verdict.refusal);
    strings found = {0};
    EACH (pointer, verdict.pointers) {
        const char *kind = pointer->is_url ? "url" : "name";
        PUSH(cx, found,
             format(cx, "%s %s", pointer->kind == POINTS_TO_WORKTREE ? "worktree" : kind,
                    pointer->path));
    }
    return joined(cx, &found, ", ");
}

static void expect_change(const char *old, const char *new, const char *wanted)
{
    CTX(cx);
    const char *found = judged(&cx, old, new, (struct config_change){0});
    bool fits = after(wanted, "refused") ? after(found, wanted) != NULL : streq(found, wanted);
    cr_expect(fits, "<%s> to <%s> gives <%s>, not <%s>", old, new, found, wanted);
}

static void expect_url(const char *url, const char *wanted)
{
    CTX(cx);
    expect_change("", format(&cx, "[submodule 'a']\nurl = '%s'", url), wanted);
}

Test(judge_config, everyday_settings_come_and_go)
{
    static const char *const texts[] = {
        "[core]\nrepositoryformatversion = 1\nfilemode\nbare = false\nlogAllRefUpdates = true",
        "[user]\nname = Ada L\u00f6we\nemail = a@example.com",
        "[branch 'a/b.c']\nremote = .\nmerge = refs/heads/a\ndescription = one\\ntwo",
        "[branch 'a']\nvscode-merge-base = origin/main\ngh-merge-base = main",
        "[extensions]\nworktreeConfig = true\nobjectFormat = sha256\nrefStorage = reftable",
        "[submodule]\nactive = .\n[submodule 'a']\nactive = true\nupdate = rebase",
        "[lfs 'https://example.com/a.git/info/lfs']\naccess = basic\nlocksverify = false",
        "[advice]\nanything = false\n[color 'diff']\nnew = green bold\n[tag]\nsort = -refname",
    };
    EACH_OF (text, texts) {
        expect_change("", *text, "");
        expect_change(*text, "", "");
    }
}

Test(judge_config, other_settings_neither_come_nor_go)
{
    static const char *const texts[] = {
        "key = a",
        "[core]unknown",
        "[core]file = true",
        "[core]hooksPath = /dev/null",
        "[core]protectHFS = false",
        "[core]sharedRepository = all",
        "[core]bare",
        "[core]commentChar = x",
        "[core 'a']filemode = true",
        "[user]name",
        "[user]name = a\\nb",
        "[user]signingKey = a",
        "[extensions]refStorage = files:///a",
        "[extensions]refStorage = files|reftable",
        "[receive]denyCurrentBranch = updateInstead",
        "[push]default = matching",
        "[submodule]recurse = true",
        "[submodule 'a']update = !a",
        "[submodule 'a']branch = --a",
        "[submodule 'a']gitdir = a",
        "[branch 'a']mergeOptions = --ff",
        "[branch 'a']merge = -a",
        "[branch 'a']remote = --upload-pack=a",
        "[branch 'a']remote",
        "[branch '-a']rebase",
        "[branch '']rebase",
        "[remote '-a']url = https://example.com/",
        "[remote 'a']url",
        "[remote 'a']tagOpt = --upload-pack=a",
        "[remote 'a']mirror",
        "[remote 'a']push = +refs/*:refs/*",
        "[filter 'lfs']clean = git-lfs clean -- %f",
        "[lfs]url = https://example.com/",
        "[http]proxy = example.com",
    };
    EACH_OF (text, texts) {
        expect_change("", *text, "refused: this change to");
        expect_change(*text, "", "refused: this change to");
        expect_change(*text, *text, "");
    }
}

Test(judge_config, fixed_settings_keep_their_order_but_not_their_spelling)
{
    const char *old = "[alias]\na = 1\nb = 2\n";
    expect_change(old, "[ALIAS]A='1' # a\n[user]name=x\n[alias]b=\\\n2", "");
    expect_change(old, "[alias]\nb = 2\na = 1\n", "refused");
    expect_change(old, "[alias]\na = 1\nb = 2\nb = 2\n", "refused");
    expect_change(old, "[alias]\nb = 2\n", "refused: this change to alias.a ");
    expect_change(old, "[alias]\nc = 3\na = 1\nb = 2\n", "refused: this change to alias.c ");
    expect_change("[alias]a", "[alias]a=", "refused");
}

Test(judge_config, what_is_unreadable_or_depends_on_the_version_is_refused)
{
    CTX(cx);
    expect_change("", "[user]\nname = 'a", "refused: the new line 2");
    expect_change("[user", "", "refused: its line 1");
    expect_change("[alias]a = 'b\tc'", "[alias]a = b\tc", "refused");
    expect_change("[alias]a = b\tc", "[alias]a = b\tc\n[user]name = a", "");
    struct config_change change = {.new = "#\0", .new_size = 2};
    cr_expect_not_null(judge_config(&cx, change).refusal);
}

Test(judge_config, some_settings_need_a_new_repository_or_the_users_lfs)
{
    CTX(cx);
    struct config_change fresh = {.is_new_repository = true, .may_be_bare = true},
                         lfs = {.user_has_lfs = true};
    const char *mirror = "[core]bare=true\n[remote 'a']url=https://example.com/\nmirror\npush=a";
    const char *filter = "[filter 'lfs']process = git-lfs filter-process\nrequired = true";
    cr_expect_str_eq(judged(&cx, "", mirror, fresh), "");
    cr_expect_str_eq(judged(&cx, "", filter, lfs), "");
    cr_expect_str_neq(judged(&cx, "", mirror, lfs), "");
    cr_expect_str_neq(judged(&cx, "", filter, fresh), "");
    cr_expect_str_neq(judged(&cx, "", "[filter 'a']process = git-lfs filter-process", lfs), "");
    cr_expect_str_neq(judged(&cx, "", "[filter 'lfs']process = git-lfs filter-process a", lfs), "");
}

Test(judge_config, a_url_leads_only_where_the_run_reaches)
{
    CTX(cx);
    static const char *const reached[] = {
        "https://example.com",         "http://u:p@EXAMPLE.com:81/a%20b",
        "ssh://git@example.com/~a/b",  "git://example.com/a",
        "git@example.com:a/b.git",     "example.com:/a",
        "https://git.example.org/a@b", "http://localhost:8080/a",
        "http://127.0.0.1:8080/a",     "http://[::1]:8080/a",
    };
    EACH_OF (url, reached)
        expect_url(*url, "");
    static const char *const beyond[][2] = {
        {"https://github.com/a", "github.com:443"},
        {"git@git.example.org:a", "git.example.org:22"},
        {"http://git.example.org/a", "git.example.org:80"},
        {"git://example.com.example.net/a", "example.com.example.net:9418"},
        {"https://example.com@example.net/", "example.net:443"},
        {"http://localhost:8081/", "localhost:8081"},
        {"http://127.0.0.2:8080/", "127.0.0.2:8080"},
        {"http://10.0.0.1:8080/", "10.0.0.1:8080"},
        {"http://169.254.169.254/", "169.254.169.254:80"},
    };
    struct policy all = parsed(&cx, "'net':'all'");
    EACH_OF (row, beyond) {
        const char *text = format(&cx, "[remote 'a']pushurl = %s\nurl = example.com:a", (*row)[0]);
        const char *refusal = judged(&cx, "", text, (struct config_change){0});
        cr_expect(strstr(refusal, format(&cx, "--allow-host %s", (*row)[1])), "%s", refusal);
        cr_expect_str_eq(judged(&cx, "", text, (struct config_change){.policy = &all}), "");
    }
}

Test(judge_config, helpers_options_and_ambiguous_urls_are_refused)
{
    static const char *const urls[] = {
        "",
        "ext::a",
        "example.com::a",
        "https::https://example.com/",
        "HTTPS://example.com/",
        "ftp://example.com/a",
        "example.com://a",
        "git+ssh://example.com/a",
        "https:///example.com/",
        "https://a@b@example.com/",
        "https://a%40b@example.com/",
        "https://example.net\\\\@example.com/",
        "https://example.net#@example.com/",
        "https://example.net?@example.com/",
        "https://example.com./",
        "https://example.com:/",
        "https://example.com:0443/",
        "https://example.com/a%0ab",
        "https://example.com/a\\nb",
        "https://*.example.com/",
        "http://0x7f.1:8080/",
        "http://[::ffff:127.0.0.1]:8080/",
        "ssh://example.com",
        "ssh://-oa@example.com/a",
        "ssh://-example.com/a",
        "ssh://a:b@example.com/a",
        "ssh://example.com/a@[example.net]/b",
        "ssh://example.com/a%40%5bexample.net%5d/b",
        "example.com:a@[example.net]:b",
        "example.com:23:a",
        "example.com:-a",
        "example.com:",
        "[example.com:23]:a",
        "a b@example.com:a",
        "file://example.com/a",
        "file:///a/%2e%2e/b",
        "-a",
        "~/a",
        "[a]/b",
        "a/b@[c]/d",
        "a/b://c",
    };
    EACH_OF (url, urls)
        expect_url(*url, "refused: submodule.a.url would lead to neither");
}

Test(judge_config, local_paths_are_left_to_the_caller)
{
    expect_url("../a b.git", "url ../a b.git");
    expect_url("./a:b", "url ./a:b");
    expect_url("file:///a/b", "url /a/b");
    expect_change("", "[core]worktree = ../a", "worktree ../a");
    expect_change("[core]worktree = a", "[core]worktree = a\nfilemode", "");
    expect_change("[core]worktree = a\nworktree = b", "[core]worktree = a", "worktree a");
}

Test(judge_config, a_known_url_may_move_only_within_its_key)
{
    expect_change(ORIGIN, ORIGIN "[remote 'b']url = https://elsewhere.example/a", "");
    expect_change(ORIGIN, "[remote 'b']url = https://elsewhere.example/a", "name origin");
    expect_change(ORIGIN, ORIGIN "pushurl = https://elsewhere.example/a", "refused");
    expect_change(ORIGIN, ORIGIN "[submodule 'b']url = https://elsewhere.example/a", "refused");
}

Test(judge_config, a_remotes_name_is_a_url_while_it_has_none)
{
    expect_change(ORIGIN, ORIGIN "[branch 'a']remote = origin\n[remote]pushDefault = origin", "");
    expect_change("", "[branch 'a']pushRemote = b", "name b");
    expect_change("", "[extensions]partialClone = b", "name b");
    expect_change("", "[remote 'b']pushurl = https://example.com/", "name b");
    expect_change("", "[branch 'a']remote = https://example.com/a", "");
    expect_change("", "[branch 'a']remote = ext::a", "refused");
    expect_change("", "[remote 'example.net:a']promisor", "refused");
    expect_change("", "[remote '/a']url = https://example.com/", "name /a");
    expect_change("[remote 'a']url=", "[remote 'a']url=example.com:a\nurl=", "name a");
    const char *disguised = "[remote 'ext::a']url = https://example.com/";
    expect_change("", disguised, "");
    expect_change(disguised, "", "refused");
}

Test(judge_config, a_refusal_never_shows_a_value)
{
    CTX(cx);
    static const char *const texts[] = {"[http]extraHeader = secret", "[remote 'a']url = secret::a",
                                        "[remote 'a']url = https://a:secret@example.net/secret"};
    EACH_OF (text, texts) {
        const char *refusal = judged(&cx, "", *text, (struct config_change){0});
        cr_expect(after(refusal, "refused") && !strstr(refusal, "secret"), "%s", refusal);
    }
}

Test(judge_config, all_pointers_are_found)
{
    CTX(cx);
    const char *text = requote(&cx, ORIGIN "pushurl = a\n[branch 'x']remote = origin\n"
                                           "pushRemote = b\n[core]worktree = c");
    git_pointers found = {0};
    cr_assert(find_pointers(&cx, text, strlen(text), &found));
    cr_assert_eq(found.n, 3);
    cr_expect(streq(found.at[0].path, "a") && found.at[0].is_url);
    cr_expect(streq(found.at[1].path, "b") && !found.at[1].is_url);
    cr_expect(streq(found.at[2].path, "c") && found.at[2].kind == POINTS_TO_WORKTREE);
    cr_expect_not(find_pointers(&cx, "[", 1, &found));
}

Test(judge_config, a_hundred_thousand_settings_are_judged)
{
    CTX(cx);
    strings lines = {0};
    for (int i = 0; i < 25000; i++)
        PUSH(&cx, lines,
             format(&cx, "[remote 'r%d']url=example.com:%d\nprune\nvcs=a\n[branch 'b%d']remote=r%d",
                    i, i, i, i));
    const char *old = joined(&cx, &lines, "\n");
    const char *new = format(&cx, "%s\n[remote 'last']url = here", old);
    cr_expect_str_eq(judged(&cx, old, new, (struct config_change){0}), "url here");
}

static bool passes_for_lfs(const char *name, const char *complaint, const char *end)
{
    CTX(cx);
    const char *text = format(&cx,
                              "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { %s; exit 2; }\n"
                              "git lfs %s",
                              complaint, end);
    return is_lfs_hook(name, text, strlen(text));
}

Test(judge_config, an_lfs_hook_can_vary_only_in_its_message)
{
    CTX(cx);
    const char *echo = "echo >&2 \"\\nNo 'git-lfs' (see .git/hooks; or not).\\n\"";
    const char *end = "pre-push \"$@\"\n";
    cr_expect(passes_for_lfs("pre-push", echo, end));
    cr_expect(passes_for_lfs("pre-push", "printf >&2 \"\\n%s\\n\\n\" \"None.\"", end));
    cr_expect(passes_for_lfs("post-merge", echo, "post-merge \"$@\"\n"));
    cr_expect_not(passes_for_lfs("post-merge", echo, end));
    cr_expect_not(passes_for_lfs("pre-commit", echo, "pre-commit \"$@\"\n"));
    cr_expect_not(passes_for_lfs("pre-push", echo, "pre-push \"$@\"\na\n"));
    cr_expect_not(is_lfs_hook("pre-push", NULL, 0));
    static const char *const messages[] = {"$(a)", "`a`", "\"; a; \"", "\\", "\n", "\x1b", "!"};
    EACH_OF (message, messages)
        cr_expect_not(
            passes_for_lfs("pre-push", format(&cx, "echo >&2 \"\\n%s\\n\"", *message), end));
}
