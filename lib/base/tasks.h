/* Tasks that can run in any order, and at the same time. */
#pragma once

#include "base/ctx.h"

struct tasks {
    /* It allocates only from `cx`, which lasts as long as the ctx that the runner was given. */
    void (*run)(struct ctx *cx, void *shared, size_t index);
    void *shared;
    size_t count;
    size_t per_thread; /* fewer are not worth starting one */
};

/* Returns when all are done. */
typedef void task_runner(struct ctx *cx, const struct tasks *tasks);

static inline void run_one_by_one(struct ctx *cx, const struct tasks *tasks)
{
    for (size_t index = 0; index < tasks->count; index++)
        tasks->run(cx, tasks->shared, index);
}
