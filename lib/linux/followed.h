/* What a launcher tells the follower. */
#pragma once

#include "base/flat.h"
#include "plan/plan.h"

/* A file that has a mount of its own in the root of T1. */
struct followed {
    const char *path;
    unsigned mount_flags;
    bool may_execute;
};

struct follower_setup {
    int run; /* a pidfd for a process in the run's namespaces, which lasts as long as the run */
    VEC(struct followed) files;
};

void flat_follower_setup(struct flat *flat, struct follower_setup *setup);
