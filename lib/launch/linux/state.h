/* What the steps of one launch share. */
#pragma once

#include "launch/approval.h"
#include "launch/linux/audit.h"
#include "launch/linux/relay.h"
#include "launch/prepare.h"

struct launch {
    struct options options;
    struct prepared prepared;
    const struct plan *plan;
    descriptors inherited; /* what the command gets */
    struct approval approval;
    const char *program;
    sigset_t signal_mask; /* as we were started */
    pid_t owner;
    struct run run;
    struct record record;
    struct relay relay;
    struct audit before;
};

/* decide.c: everything that can refuse the launch before the process changes. */
bool decide(struct ctx *cx, struct launch *l);

/* parent.c. Both return the exit status, unless the command's signal ends us too. */
int stay_as_parent(struct ctx *cx, struct launch *l);
int give_up(struct ctx *cx, struct launch *l);
