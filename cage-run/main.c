/* cage-run stays as the command's parent, to time it, give it a terminal and report on it. */
#include "launch/usage.h"
#include "run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool take_timeout(const struct given *g)
{
    char *end;
    double seconds = strtod(g->value, &end);
    bool is_decimal = !*end && !g->value[strspn(g->value, "0123456789.")];
    if (!is_decimal || seconds <= 0 || seconds > 1e9)
        return bad_value(g, "a positive number of seconds, such as 2.5");
    *(long long *)g->field = (long long)(seconds * 1000 + 0.999);
    return true;
}

#define AT(field) offsetof(struct run_options, field)
static const struct option_row own_options[] = {
    {"receipt", "FILE", take_text, AT(receipt), "write how the run was caged and ended"},
    {"receipt-details", NULL, take_flag, AT(receipt_details), "put arguments and paths in it too"},
    {"audit", NULL, take_flag, AT(audit), "list risky files that the run left"},
    {"timeout", "SECONDS", take_timeout, AT(timeout_ms), "end the run then, and exit with 124"},
    {"pty", NULL, take_flag, AT(pty), "give the command a new terminal"},
    {"quiet", NULL, take_flag, AT(quiet), "name no denials when the command fails"},
    {0},
};

int main(int argc, char **argv)
{
    (void)argc;
    CTX(cx);
    struct options options = options_default(&cx, "cage-run");
    struct run_options run = {0};
    const struct option_table tables[] = {
        {policy_options, &options, NULL}, {keep_options, &options, NULL},
        {report_options, &options, NULL}, {own_options, &run, NULL},
        {demand_options, &options, NULL}, {store_options, &options, NULL},
        {grant_options, &options, NULL},  {host_options, &options, NULL},
        {about_options, &options, NULL},  {0},
    };
    char **arguments;
    struct launch *launch = launch_new(&cx, &options, argv, &arguments);
    if (!launcher_parse(&cx, tables, arguments, &options))
        return run_give_up(&cx, launch, &run);
    if (options.help || options.version)
        return print_about(&options, tables, "-- COMMAND [ARG...]");
    if (!require_command(&cx, &options))
        return run_give_up(&cx, launch, &run);
    /* Tidying up would copy each page that is shared with a child, only to free it. */
    _exit(run_command(&cx, launch, &run));
}
