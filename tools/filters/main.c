/* compile-filters ARCHITECTURE: prints the fragments and patterns of lib/linux/filters.h as C. */
#include "lists.h"

#include <err.h>
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CALLS = 1024, X32_BIT = 0x40000000 };

struct call {
    char name[64];
    int number; /* on the target */
};

/* Takes the next name that the target has from a list. */
static bool next_call(uint32_t arch, const char **list, struct call *call)
{
    for (int used; sscanf(*list, "%63s%n", call->name, &used) == 1;) {
        *list += used;
        bool optional = *call->name == '?';
        memmove(call->name, call->name + optional, sizeof call->name - 1);
        call->number = seccomp_syscall_resolve_name_arch(arch, call->name);
        if (call->number == __NR_SCMP_ERROR && !optional)
            errx(1, "libseccomp does not know the system call %s", call->name);
        if (call->number >= 0 && call->number < MOST_CALLS)
            return true;
    }
    return false;
}

static scmp_filter_ctx begin(uint32_t arch, uint32_t otherwise, bool tree)
{
    scmp_filter_ctx filter = seccomp_init(otherwise);
    if (!filter || seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) ||
        seccomp_arch_add(filter, arch) ||
        seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) ||
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, tree ? 2 : 1))
        errx(1, "libseccomp cannot start a filter");
    return filter;
}

static void add(scmp_filter_ctx filter, uint32_t action, const struct call *call,
                const struct call_test *tests)
{
    struct scmp_arg_cmp compared[3];
    unsigned count = 0;
    for (const struct call_test *test = tests; test && test < tests + COUNT(compared); test++) {
        if (test->present)
            compared[count++] = SCMP_CMP64(test->argument, SCMP_CMP_NE, 0, 0);
        else if (test->mask)
            compared[count++] =
                SCMP_CMP64(test->argument, SCMP_CMP_MASKED_EQ, test->mask, test->value);
    }
    int failed = seccomp_rule_add_array(filter, action, seccomp_syscall_resolve_name(call->name),
                                        count, compared);
    if (failed)
        errx(1, "libseccomp refuses a rule for %s: %s", call->name, strerror(-failed));
}

/* libseccomp starts each program by checking the ABI, which the first fragment has done, and it
 * tests the upper half of an argument even under a mask of 0. The kernel compiles the filter at
 * every launch, so it pays to take those steps out. Each only ever falls through to the next. */
static unsigned trim(struct sock_filter *steps, unsigned count)
{
    bool idle[BPF_MAXINSNS] = {true, true};
    if (steps[3].code == (BPF_JMP | BPF_JGE) && steps[3].k == X32_BIT)
        idle[3] = idle[4] = true;
    for (unsigned i = 0; i + 2 < count; i++)
        if (steps[i].code == (BPF_LD | BPF_ABS) && steps[i + 1].code == (BPF_ALU | BPF_AND) &&
            !steps[i + 1].k && steps[i + 2].code == (BPF_JMP | BPF_JEQ) && !steps[i + 2].k &&
            !steps[i + 2].jt)
            idle[i] = idle[i + 1] = idle[i + 2] = true;

    unsigned place[BPF_MAXINSNS] = {0}, kept = 0;
    for (unsigned i = 0; i < count; i++) {
        place[i] = kept;
        kept += !idle[i];
    }
    for (unsigned i = 0; i < count; i++) {
        struct sock_filter step = steps[i];
        if (idle[i])
            continue;
        if (step.code == (BPF_JMP | BPF_JA))
            step.k = place[i + 1 + step.k] - place[i] - 1;
        else if (BPF_CLASS(step.code) == BPF_JMP) {
            step.jt = (uint8_t)(place[i + 1 + step.jt] - place[i] - 1);
            step.jf = (uint8_t)(place[i + 1 + step.jf] - place[i] - 1);
        }
        steps[place[i]] = step;
    }
    return kept;
}

static void print_fragment(scmp_filter_ctx filter, int index)
{
    FILE *code = tmpfile();
    if (!code || seccomp_export_bpf(filter, fileno(code)) || fseek(code, 0, SEEK_SET))
        errx(1, "libseccomp cannot compile fragment %d", index);
    printf("static const struct sock_filter code%d[] = {\n", index);
    struct sock_filter steps[BPF_MAXINSNS] = {{0}};
    unsigned count = (unsigned)fread(steps, sizeof *steps, COUNT(steps), code);
    if (index < CALL_GROUPS)
        count = trim(steps, count);
    for (const struct sock_filter *step = steps; step < steps + count; step++)
        printf("    {%#x, %u, %u, %#x},\n", step->code, step->jt, step->jf, step->k);
    printf("};\n");
    (void)fclose(code);
    seccomp_release(filter);
}

static void print_groups(uint32_t arch)
{
    const struct source_pattern *pattern = source_patterns;
    for (unsigned group = 0; group < CALL_GROUPS; group++) {
        scmp_filter_ctx filter = begin(arch, RETURN_NEXT, false);
        if (!pattern->names || pattern->group != group)
            errx(1, "the patterns of group %u are missing or out of order", group);
        for (struct call call; pattern->names && pattern->group == group; pattern++)
            for (const char *list = pattern->names; next_call(arch, &list, &call);)
                add(filter, RETURN_MATCH, &call, pattern->tests);
        print_fragment(filter, (int)group);
    }
    if (pattern->names)
        errx(1, "the pattern for %s is out of order", pattern->names);
}

/* Most calls are in no group. Settling them first keeps their path through the filter short, which
 * counts at every launch: the kernel walks it for each call number to fill its cache. */
static void print_first_and_last(uint32_t arch)
{
    bool grouped[MOST_CALLS] = {0};
    struct call call;
    scmp_filter_ctx first = begin(arch, SCMP_ACT_ERRNO(ENOSYS), true);
    scmp_filter_ctx last = begin(arch, SCMP_ACT_ERRNO(ENOSYS), false);
    for (const struct source_pattern *pattern = source_patterns; pattern->names; pattern++)
        for (const char *list = pattern->names; next_call(arch, &list, &call);) {
            grouped[call.number] = true;
            add(first, RETURN_NEXT, &call, NULL);
        }
    for (const char *list = command_allowlist; next_call(arch, &list, &call);)
        add(grouped[call.number] ? last : first, SCMP_ACT_ALLOW, &call, NULL);
    print_fragment(first, FRAGMENT_FIRST);
    print_fragment(last, FRAGMENT_LAST);
}

static void print_allowlist(uint32_t arch, const char *list, int index)
{
    scmp_filter_ctx filter = begin(arch, SCMP_ACT_ERRNO(ENOSYS), false);
    for (struct call call; next_call(arch, &list, &call);)
        add(filter, SCMP_ACT_ALLOW, &call, NULL);
    print_fragment(filter, index);
}

static void print_patterns(uint32_t arch)
{
    struct call call;
    printf("const struct call_pattern call_patterns[] = {\n");
    for (const struct source_pattern *pattern = source_patterns; pattern->names; pattern++)
        for (const char *list = pattern->names; next_call(arch, &list, &call);) {
            printf("    {%d, %u, \"%s\", {", call.number, pattern->group, call.name);
            EACH_OF (test, pattern->tests)
                printf("{%u, %d, %#x, %#x}, ", test->argument, test->present, test->mask,
                       test->value);
            printf("}},\n");
        }
    printf("    {.number = -1}};\n");
}

int main(int argc, char **argv)
{
    uint32_t arch = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0;
    if (arch != SCMP_ARCH_X86_64 && arch != SCMP_ARCH_AARCH64)
        errx(1, "the filters are written for x86_64 and aarch64 only");
    printf("/* Generated from tools/filters. */\n#include \"linux/filters.h\"\n");
    print_groups(arch);
    print_first_and_last(arch);
    print_allowlist(arch, warden_allowlist, FRAGMENT_WARDEN);
    print_allowlist(arch, proxy_allowlist, FRAGMENT_PROXY);
    printf("const struct fragment fragments[FRAGMENTS] = {\n");
    for (int i = 0; i < FRAGMENTS; i++)
        printf("    {code%d, COUNT(code%d)},\n", i, i);
    printf("};\n");
    print_patterns(arch);
    return fflush(stdout) != 0;
}
