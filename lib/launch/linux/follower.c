/* A grandchild borrows our memory, and waits until execve has left that to it alone. Only then does
 * it work out what to follow, so a launch pays for little more than one clone. */
#include "launch/linux/follower.h"

#include "base/fd.h"
#include "base/path.h"
#include "launch/helper.h"
#include "linux/followed.h"
#include "linux/helpers.h"
#include "linux/kernel.h"
#include "linux/root.h"
#include "linux/rulesets.h"
#include "rules/may.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>

enum { DELAY_MS = 50, MOST_FILES = 1000, STACK_BYTES = 128 * 1024 };
enum { EXECUTED = STDERR_FILENO + 1, FIRST_UNUSED }; /* the grandchild's descriptors */

/* Not in the arena, which a launch that fails frees. */
static struct {
    const struct plan *plan;
    pid_t launcher;
    int executed[2]; /* a pipe that execve closes */
    int run;
    cpu_set_t processors; /* the launcher's, of which the child gets only some */
    _Alignas(16) char child_stack[STACK_BYTES], grandchild_stack[STACK_BYTES];
} shared;

static bool can_follow(struct ctx *cx, const struct plan *plan, const struct mount *m)
{
    if (m->kind != MOUNT_BIND || m->folder || m->devices)
        return false;
    /* Landlock's right to write was for the old file. */
    if (m->writable && !plan->guard)
        return false;
    return !allow_over(&plan->rules, path_parent(cx, m->path), MAY_WRITE);
}

static void become_follower(const struct plan *plan)
{
    CTX(cx);
    sched_setaffinity(0, sizeof shared.processors, &shared.processors);
    struct follower_setup setup = {.run = shared.run};
    EACH (m, plan->mounts)
        if (setup.files.n < MOST_FILES && can_follow(&cx, plan, m))
            PUSH(&cx, setup.files,
                 {m->path, mount_flags(m), allow_over(&plan->rules, m->path, MAY_EXEC) != NULL});
    struct helper_launch launch;
    if (!setup.files.n || !reserve_standard_streams(&cx) ||
        !helper_prepare(&cx, HELPER_FOLLOWER, &(descriptors){&setup.run, 1, 0}, &launch))
        return;
    /* The run has begun, and we are outside its cage. */
    if (allow_over(&plan->rules, launch.path, MAY_WRITE))
        return;
    struct flat message = flat_writer(&cx);
    flat_follower_setup(&message, &setup);
    if (fcntl(launch.channel[0], F_SETFL, O_NONBLOCK) == 0 &&
        flat_send(launch.channel[0], &message))
        helper_exec(&launch);
}

static int in_grandchild(void *unused)
{
    (void)unused;
    char byte;
    if (read(EXECUTED, &byte, 1) == 0 &&
        poll(&(struct pollfd){.fd = shared.run, .events = POLLIN}, 1, DELAY_MS) == 0)
        become_follower(shared.plan);
    _exit(0);
}

static int in_child(void *unused)
{
    (void)unused;
    if (setsid() < 0 || dup2(shared.executed[0], EXECUTED) < 0 ||
        close_range(FIRST_UNUSED, ~0U, 0) < 0)
        _exit(0);
    shared.run = open_pidfd(shared.launcher);
    if (shared.run >= 0 && close_range(0, STDERR_FILENO, 0) == 0)
        clone(in_grandchild, shared.grandchild_stack + STACK_BYTES, CLONE_VM | SIGCHLD, NULL);
    _exit(0);
}

pid_t follower_start(const struct plan *plan)
{
    /* With that waiver, the command could lead the follower into namespaces of its own making. */
    if (!root_is_readable(plan) || plan->rules.waived[CLASS_NAMESPACES])
        return -1;
    shared.plan = plan;
    shared.launcher = getpid();
    sched_getaffinity(0, sizeof shared.processors, &shared.processors);
    if (pipe2(shared.executed, O_CLOEXEC) < 0)
        return -1;
    pid_t child = clone(in_child, shared.child_stack + STACK_BYTES, CLONE_VM, NULL);
    if (child > 0)
        move_to_other_processors(child);
    return child;
}
