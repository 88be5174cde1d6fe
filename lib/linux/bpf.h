/* Writes classic BPF. It jumps only forwards, so a program is written from its end: each call puts
 * a step in front, which falls through to the one written before it, and returns its label. */
#pragma once

#include "base/ctx.h"

#include <linux/filter.h>
#include <stdint.h>

typedef unsigned label;

struct bpf {
    struct sock_filter *steps;
    label first;
};

struct bpf bpf_begin(struct ctx *cx);
label bpf_step(struct bpf *code, uint16_t operation, uint32_t constant);
label bpf_jump(struct bpf *code, uint16_t comparison, uint32_t constant, label yes, label no);
label bpf_return(struct bpf *code, uint32_t result); /* may reuse a step: only jump to it */
struct sock_fprog bpf_program(const struct bpf *code);
