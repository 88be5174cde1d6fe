#include "linux/filters.h"

#include "linux/kernel.h"

static uint32_t return_of(struct call_rule rule, bool watch)
{
    if (rule.action == CALL_ALLOW)
        return SECCOMP_RET_ALLOW;
    if (rule.action == CALL_ASK || (rule.action == CALL_DENY && watch))
        return SECCOMP_RET_USER_NOTIF;
    return SECCOMP_RET_ERRNO | (uint32_t)rule.error;
}

static void append(struct sock_fprog *program, int index, uint32_t on_match, int own_pid)
{
    const struct fragment *fragment = &fragments[index];
    for (unsigned i = 0; i < fragment->length; i++) {
        struct sock_filter step = fragment->code[i];
        if (step.code == BPF_RET && step.k == RETURN_NEXT)
            step = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, fragment->length - i - 1);
        else if (step.code == BPF_RET && step.k == RETURN_MATCH)
            step.k = on_match;
        else if (step.code == (BPF_JMP | BPF_JEQ) && step.k == OWN_PID)
            step.k = (uint32_t)own_pid;
        program->filter[program->len++] = step;
    }
}

struct sock_fprog filter_link(struct ctx *cx, const struct call_rule rules[CALL_GROUPS], bool watch,
                              int own_pid)
{
    size_t room = 0;
    EACH_OF (fragment, fragments)
        room += fragment->length;
    struct sock_fprog program = {0, alloc(cx, room, sizeof *program.filter)};
    append(&program, FRAGMENT_FIRST, 0, own_pid);
    for (int group = 0; group < CALL_GROUPS; group++)
        if (rules[group].action != CALL_PASS)
            append(&program, group, return_of(rules[group], watch), own_pid);
    append(&program, FRAGMENT_LAST, 0, own_pid);
    return program;
}

static bool pattern_holds(const struct call_pattern *pattern, const struct seccomp_data *call)
{
    EACH_OF (test, pattern->tests) {
        uint64_t argument = call->args[test->argument];
        if (test->present ? !argument : (argument & test->mask) != test->value)
            return false;
    }
    return true;
}

const struct call_pattern *filter_match(const struct call_rule rules[CALL_GROUPS],
                                        const struct seccomp_data *call)
{
    for (const struct call_pattern *pattern = call_patterns; pattern->number >= 0; pattern++)
        if (pattern->number == call->nr && rules[pattern->group].action != CALL_PASS &&
            pattern_holds(pattern, call))
            return pattern;
    return NULL;
}

bool filter_install(struct ctx *cx, const struct sock_fprog *program, int *listener)
{
    /* Without SPEC_ALLOW, kernels before 5.16 slow the command down for no gain to anyone else. */
    unsigned long flags = SECCOMP_FILTER_FLAG_SPEC_ALLOW | (listener ? LISTENER_FLAGS : 0);
    long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program);
    if (listener)
        *listener = (int)result;
    return result >= 0 || fail_errno(cx, "cannot install the seccomp filter");
}

bool filter_install_own(struct ctx *cx, int fragment)
{
    struct sock_fprog program = {fragments[fragment].length,
                                 (struct sock_filter *)fragments[fragment].code};
    return filter_install(cx, &program, NULL);
}
