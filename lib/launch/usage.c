#include "launch/usage.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char **users_shell(struct ctx *cx)
{
    char **command = alloc(cx, 2, sizeof *command);
    const char *shell = getenv("SHELL");
    struct passwd *user = shell && *shell ? NULL : getpwuid(getuid());
    shell = user ? user->pw_shell : shell;
    command[0] = format(cx, "%s", shell && *shell ? shell : "/bin/sh");
    return command;
}

bool check_usage(struct ctx *cx, struct options *options)
{
    if (!options_take_policy(cx, options))
        return false;
    if (options->operands.n)
        return fail(cx, "usage",
                    "unexpected \"%s\": give exactly one of POLICY, --policy-fd and --preset, and "
                    "put \"--\" before the command",
                    *options->operands.at);
    if (options->program == CAGE_EXEC_SESSION) {
        options->command = options->command ? options->command : users_shell(cx);
        return may_lead_session(cx);
    }
    return options->command || fail(cx, "usage", "no command: name one after \"--\"");
}

int print_about(const struct options *options)
{
    const char *name = program_name(options->program);
    if (options->help) {
        printf("Usage: %s [OPTION...] [POLICY] %s\n\n", name,
               options->program == CAGE_EXEC_SESSION ? "[-- COMMAND [ARG...]]"
                                                     : "-- COMMAND [ARG...]");
        options_print_help(options->program);
    } else
        printf("%s %s\n", name, VERSION);
    return fflush(stdout) ? EXIT_REFUSED : 0;
}
