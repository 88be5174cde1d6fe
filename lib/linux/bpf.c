#include "linux/bpf.h"

#include <err.h>

enum { NEARBY = 128 };

struct bpf bpf_begin(struct ctx *cx)
{
    return (struct bpf){reserve(cx, BPF_MAXINSNS, sizeof(struct sock_filter)), BPF_MAXINSNS};
}

label bpf_step(struct bpf *code, uint16_t operation, uint32_t constant)
{
    if (!code->first)
        errx(EXIT_REFUSED, "the seccomp filter is longer than the kernel allows");
    code->steps[--code->first] = (struct sock_filter)BPF_STMT(operation, constant);
    return code->first;
}

/* A comparison skips at most 255 steps, and one more may yet come between. */
static label within_reach(struct bpf *code, label target)
{
    unsigned distance = target - code->first;
    return distance < UINT8_MAX ? target : bpf_step(code, BPF_JMP | BPF_JA, distance);
}

label bpf_jump(struct bpf *code, uint16_t comparison, uint32_t constant, label yes, label no)
{
    yes = within_reach(code, yes);
    no = within_reach(code, no);
    label jump = bpf_step(code, BPF_JMP | comparison, constant);
    code->steps[jump].jt = (uint8_t)(yes - jump - 1);
    code->steps[jump].jf = (uint8_t)(no - jump - 1);
    return jump;
}

label bpf_return(struct bpf *code, uint32_t result)
{
    for (label at = code->first; at < BPF_MAXINSNS && at < code->first + NEARBY; at++)
        if (code->steps[at].code == BPF_RET && code->steps[at].k == result)
            return at;
    return bpf_step(code, BPF_RET, result);
}

struct sock_fprog bpf_program(const struct bpf *code)
{
    return (struct sock_fprog){(unsigned short)(BPF_MAXINSNS - code->first),
                               code->steps + code->first};
}
