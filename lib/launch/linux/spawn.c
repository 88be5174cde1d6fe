#include "launch/linux/spawn.h"

#include "base/flat.h"
#include "linux/helpers.h"
#include "linux/kernel.h"
#include "linux/namespaces.h"

#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { STACK_BYTES = 16 * 1024 };

/* Only the ambient set outlasts execve, and it takes only what is inheritable. */
static bool make_ambient(uint64_t keep)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{0}};
    if (syscall(SYS_capget, &header, sets) < 0)
        return false;
    sets[0].inheritable = (uint32_t)keep;
    sets[1].inheritable = (uint32_t)(keep >> 32);
    if (syscall(SYS_capset, &header, sets) < 0)
        return false;
    for (unsigned long capability = 0; capability < 64; capability++)
        if (keep >> capability & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0))
            return false;
    return true;
}

void become_helper(const struct helper_launch *launch, uint64_t keep)
{
    if (keep && !make_ambient(keep))
        _exit(EXIT_REFUSED);
    helper_exec(launch);
}

struct spawn {
    struct helper_launch launch;
    uint64_t keep;
    char *stack;
    pid_t child, helper;
    bool shares_processors;
};

static int in_grandchild(void *argument)
{
    const struct spawn *spawn = argument;
    become_helper(&spawn->launch, spawn->keep);
}

static int in_child(void *argument)
{
    struct spawn *spawn = argument;
    if (spawn->launch.follows_namespaces)
        ns_helper_go_first();
    clone(in_grandchild, spawn->stack + STACK_BYTES,
          CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID | SIGCHLD, spawn, &spawn->helper);
    _exit(0);
}

/* Both borrow our memory, which saves copying it. They write only to their stacks, to `helper` and,
 * if they fail, to errno. The child's end sends no SIGCHLD, which would stay pending for the
 * command. */
struct spawn *spawn_orphan(struct ctx *cx, const struct helper_launch *launch, uint64_t keep)
{
    struct spawn *spawn = alloc(cx, 1, sizeof *spawn);
    *spawn = (struct spawn){*launch, keep, reserve(cx, 2, STACK_BYTES), .helper = -1};
    vec_move(cx, &spawn->launch.keep, sizeof *launch->keep.at);
    spawn->child = clone(in_child, spawn->stack + STACK_BYTES + STACK_BYTES, CLONE_VM, spawn);
    if (spawn->child < 0) {
        set_system_error(cx, "cannot start %s", launch->path);
        return NULL;
    }
    move_to_other_processors(spawn->child);
    return spawn;
}

void spawn_share_processors(struct spawn *spawn)
{
    if (!spawn || spawn->shares_processors)
        return;
    share_processors(spawn->child);
    share_processors(spawn->helper);
    spawn->shares_processors = true;
}

pid_t spawn_finish(struct spawn *spawn)
{
    if (!spawn)
        return 0;
    spawn_share_processors(spawn);
    if (spawn->child > 0 && TEMP_FAILURE_RETRY(waitpid(spawn->child, NULL, __WALL)) < 0)
        return -1;
    spawn->child = 0;
    return spawn->helper;
}

bool await_helper(struct ctx *cx, enum helper helper, int channel)
{
    struct flat answer = flat_receive(cx, channel);
    const char *fault;
    flat_text(&answer, &fault);
    if (answer.broken)
        return helper_failed(cx, helper);
    return !fault ||
           fail(cx, "system", "the %s %s", helper == HELPER_PROXY ? "proxy" : "warden", fault);
}
