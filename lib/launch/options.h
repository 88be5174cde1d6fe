/* The command line that the launchers and cagectl share. Errors are "usage". */
#pragma once

#include "launch/platform.h"
#include "launch/posix.h"

enum program { CAGE_EXEC = 1, CAGE_EXEC_SESSION = 2, CAGE_RUN = 4, CAGECTL = 8 };

/* The actions of cagectl permit, by the options that they take: request and approve, list, and the
 * two that revoke. */
enum permit_action { PERMIT_PROPOSE = 16, PERMIT_LIST = 32, PERMIT_REVOKE = 64 };

struct options {
    enum program program;
    bool help, version;
    uint64_t given; /* a bit for each option */

    const char *policy_file, *preset;
    int policy_fd; /* -1 where a descriptor is not given */
    variables slots;
    cJSON *layer; /* what --read and its like add, as a policy document */

    const char *cwd; /* ours, where relative paths start */
    const char *chdir;
    descriptors keep;
    int status_fd;
    struct ceiling ceiling;
    bool needs_t1;

    const char *violations;

    const char *receipt; /* cage-run's */
    bool receipt_details, audit, pty;
    long long timeout_ms;

    struct {
        bool required;
        const char *store, *tool_id, *tool_version, *manifest;
        int grant_fd;
        variables words;        /* the options that make up the request, as they were given */
        const char *executable; /* cagectl permit's */
    } approval;

    bool json; /* cagectl's */
    const char *target;
    struct {
        bool chosen; /* the subcommand, which takes the launchers' options too */
        bool yes;
        const char *scope, *expires, *ceiling, *base, *limit, *cursor;
        strings without;
    } permit;

    strings operands; /* before "--" */
    char **command;   /* after it, or NULL */
};

bool options_parse(struct ctx *cx, enum program program, char **arguments, struct options *options);

/* An option can come before the action, so this is asked afterwards: the name of one that was given
 * and is not for that action, or NULL. */
const char *options_stray(const struct options *options, enum permit_action action);

/* Removes the first operand and returns it, or NULL. */
const char *options_take_operand(struct options *options);

/* Settles where the policy comes from: the first operand, unless an option says. */
bool options_take_policy(struct ctx *cx, struct options *options);

void options_print_help(enum program program);
const char *program_name(enum program program);
