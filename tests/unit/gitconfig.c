/* The reader of git's configuration, against git itself. */
#include "rules/gitconfig.h"
#include "base/fd.h"
#include "policy_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANDOM_FILES = 1500, NO_GIT = 127 };

struct listing {
    int status;
    const char *text; /* with "|" for each NUL */
};

static struct listing listed_by_git(struct ctx *cx, const char *text)
{
    int in[2], out[2];
    cr_assert(pipe(in) == 0 && pipe(out) == 0 && fd_write_all(in[1], text, strlen(text)));
    close(in[1]);
    pid_t child = fork();
    cr_assert_geq(child, 0);
    if (child == 0) {
        if (dup2(in[0], 0) == 0 && dup2(out[1], 1) == 1 && freopen("/dev/null", "w", stderr))
            execlp("git", "git", "-C", "/", "config", "--file", "-", "--no-includes", "--list",
                   "-z", NULL);
        _exit(NO_GIT);
    }
    close(in[0]);
    close(out[1]);
    size_t length = 0;
    char *listed = fd_read_all(cx, out[0], SIZE_MAX, &length);
    close(out[0]);
    int status = 0;
    cr_assert(listed && waitpid(child, &status, 0) == child && WIFEXITED(status));
    for (size_t i = 0; i < length; i++)
        if (!listed[i])
            listed[i] = '|';
    return (struct listing){WEXITSTATUS(status), listed};
}

static const char *listed_by_us(struct ctx *cx, const struct gitconfig *config)
{
    const char *all = "";
    EACH (setting, config->settings)
        all = format(cx, "%s%s%s%s|", all, setting->name, setting->value ? "\n" : "",
                     setting->value ? setting->value : "");
    return all;
}

static size_t below(unsigned *seed, size_t bound)
{
    return (size_t)rand_r(seed) % bound;
}
#define ONE_OF(seed, array) (array)[below(seed, COUNT(array))]

/* Lines that are mostly sound, and now and then a stray byte among them. */
static const char *random_file(struct ctx *cx, unsigned *seed)
{
    static const char *const starts[] = {"", "", "", "\ufeff", " \n"};
    static const char *const headers[] = {"",
                                          "",
                                          "",
                                          "[Core]",
                                          "[a.B-1]",
                                          "[a \"B.c\"] ",
                                          "[a\t\"x\\\"]\\y\\\\\"]",
                                          "[ \"\"]",
                                          "[.]",
                                          "[a.b \"#;\"]"};
    static const char *const keys[] = {"k=", "\tKey-2 = ", "k\t=\t", "k =", "k= ", "# ", ";"};
    static const char *const parts[] = {
        "v",    "W/x",  " ",      "\t", "\r", "\"\"", "\" a;#\t\"", "\\n",    "\\t", "\\b", "\\\\",
        "\\\"", "\\\n", "\\\r\n", "#",  ";",  "=",    "[a]",        "\u00e9", "\f",  "\v",  "'"};
    static const char *const ends[] = {"\n", "\n", "\r\n", "\nflag\n", "\nFlag \t\r\n", "\n\n"};
    static const char strays[] = "\"\\[] \t\r\n=.#1_\f\xef";
    const char *text = ONE_OF(seed, starts);
    for (size_t lines = 1 + below(seed, 4); lines; lines--) {
        text = format(cx, "%s%s", text, ONE_OF(seed, headers));
        text = format(cx, "%s%s", text, ONE_OF(seed, keys));
        for (size_t n = below(seed, 6); n; n--)
            text = format(cx, "%s%s", text, ONE_OF(seed, parts));
        text = format(cx, "%s%s", text, ONE_OF(seed, ends));
    }
    for (size_t n = below(seed, 3); n; n--) {
        int at = (int)below(seed, strlen(text));
        text = format(cx, "%.*s%c%s", at, text, strays[below(seed, strlen(strays))], text + at);
    }
    return below(seed, 4) ? text : substring(cx, text, below(seed, strlen(text)));
}

Test(gitconfig, random_files_are_read_or_refused_as_git_does)
{
    CTX(outer);
    struct listing probe = listed_by_git(&outer, "[a]b=c\td");
    if (probe.status == NO_GIT)
        cr_skip_test("git is not installed");
    bool keeps_tabs = strchr(probe.text, '\t');
    size_t refused = 0;
    for (unsigned i = 0, seed = 1; i < RANDOM_FILES; i++) {
        CTX(cx);
        const char *text = random_file(&cx, &seed);
        struct listing git = listed_by_git(&cx, text);
        struct gitconfig config = keeps_tabs ? gitconfig_parse(&cx, text, strlen(text))
                                             : gitconfig_parse_older(&cx, text, strlen(text));
        cr_assert_eq(config.bad_line != 0, git.status != 0, "%s", reversible(&cx, text));
        refused += git.status != 0;
        const char *ours = listed_by_us(&cx, &config), *theirs = git.text;
        cr_assert(streq(ours, theirs), "%s gives %s, not %s", reversible(&cx, text),
                  reversible(&cx, ours), reversible(&cx, theirs));
    }
    cr_expect(refused > RANDOM_FILES / 10 && refused < RANDOM_FILES / 2, "%zu refused", refused);
}

Test(gitconfig, the_first_bad_line_is_reported)
{
    CTX(cx);
    static const char with_nul[] = "[a]\nb=c\nd=\0e\n", open_quote[] = "[a]\nb=\"c\nd=e\n";
    cr_expect_eq(gitconfig_parse(&cx, with_nul, sizeof with_nul - 1).bad_line, 3);
    cr_expect_eq(gitconfig_parse(&cx, open_quote, sizeof open_quote - 1).bad_line, 2);
    const char *long_header = format(&cx, "[a \"%*s\"]", GITCONFIG_MOST_HEADER, "");
    cr_expect_eq(gitconfig_parse(&cx, long_header, strlen(long_header)).bad_line, 1);
}

Test(gitconfig, a_long_header_is_not_repeated_without_end)
{
    CTX(cx);
    strings lines = {0};
    PUSH(&cx, lines, format(&cx, "[a \"%*s\"]", GITCONFIG_MOST_HEADER - 3, ""));
    while (lines.n < GITCONFIG_MOST_NAMES / GITCONFIG_MOST_HEADER + 2)
        PUSH(&cx, lines, "k");
    const char *text = joined(&cx, &lines, "\n");
    cr_expect_eq(gitconfig_parse(&cx, text, strlen(text)).bad_line, lines.n);
}

Test(gitconfig, a_command_is_split_as_by_the_shell_up_to_an_operator)
{
    CTX(cx);
    static const char *const cases[][2] = {{" a  b ", "a|b"},
                                           {"'a b'\\ c \"d\\\"\\e\" ''", "a b c|d\"\\e|"},
                                           {"'it'\\''s'='x;y'", "it's=x;y"},
                                           {"a&&b", "a"},
                                           {"(a)", ""}};
    EACH_OF (row, cases) {
        strings words = gitconfig_words(&cx, (*row)[0]);
        cr_expect_str_eq(joined(&cx, &words, "|"), (*row)[1]);
    }
}
