/* Staying as the parent: relay, then the warden as subreaper, then the command. The relay forwards
 * each signal once, stops and continues with the command, and learns its wait status. */
#pragma once

#include "linux/run.h"

#include <signal.h>
#include <sys/resource.h>

struct relay {
    pid_t warden; /* 0 in the process that goes on with the launch */
    int reports;
    struct sigaction on_child; /* as we were started, for the command */
};

struct ending {
    int status; /* the command's wait status, or the launch's if that failed */
    struct rusage usage;
};

/* Returns twice, as fork does. All signals must be blocked. */
bool relay_start(struct ctx *cx, struct relay *relay, struct run *run);

/* What a program adds to the relay's work. Any function may be NULL. */
struct relay_hooks {
    void *self;
    bool (*on_start)(void *self);   /* the command exists; sets errno */
    int (*before_wait)(void *self); /* returns the longest wait in milliseconds, or -1 */
    bool (*take_signal)(void *self, int signal); /* true keeps it from being forwarded */
    void (*before_stop)(void *self);             /* the relay stops along with the command */
    void (*after_stop)(void *self);
};

/* Returns when the whole run is over. */
bool relay_wait(struct ctx *cx, const struct relay *relay, const struct relay_hooks *hooks,
                struct ending *ending);

/* Dies of the same signal, or returns the exit status. */
int relay_end_like(int status);
