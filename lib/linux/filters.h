/* Seccomp filters. libseccomp compiles one fragment for each group of calls during the build; at
 * launch the fragments that the plan uses are laid end to end and their returns filled in. */
#pragma once

#include "base/ctx.h"
#include "plan/calls.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>

enum {
    FRAGMENT_FIRST = CALL_GROUPS, /* settles every call that is in no group */
    FRAGMENT_LAST,                /* the allowlist, for grouped calls that no group took */
    FRAGMENT_WARDEN,              /* whole filters, for our own processes */
    FRAGMENT_PROXY,
    FRAGMENTS
};

/* Placeholders in a fragment. */
#define RETURN_NEXT (SECCOMP_RET_TRACE | 1)
#define RETURN_MATCH (SECCOMP_RET_TRACE | 2)
#define OWN_PID 0x7fffabcdU

struct fragment {
    const struct sock_filter *code;
    unsigned short length;
};
extern const struct fragment fragments[FRAGMENTS];

/* (argument & mask) == value, on the low 32 bits, as the kernel reads an int. With `present`, that
 * the argument is not NULL. An unused test is all zeros. */
struct call_test {
    uint8_t argument;
    bool present;
    uint32_t mask, value;
};

/* The same groups again as a table, so that the warden knows why it is asked. Ends with -1. */
struct call_pattern {
    short number;
    uint8_t group;
    char name[25];
    struct call_test tests[3];
};
extern const struct call_pattern call_patterns[];

/* With `watch`, denials go to the warden too, which reports them. */
struct sock_fprog filter_link(struct ctx *cx, const struct call_rule rules[CALL_GROUPS], bool watch,
                              int own_pid);

/* The pattern by which `rules` claims a call, or NULL. */
const struct call_pattern *filter_match(const struct call_rule rules[CALL_GROUPS],
                                        const struct seccomp_data *call);

/* Both need no_new_privs. `listener` is NULL where no warden answers. */
bool filter_install(struct ctx *cx, const struct sock_fprog *program, int *listener);
bool filter_install_own(struct ctx *cx, int fragment);
