#include "launch/linux/warden.h"

#include "base/fd.h"
#include "launch/linux/network.h"
#include "launch/linux/spawn.h"
#include "linux/kernel.h"
#include "linux/tag.h"

#include <sys/prctl.h>
#include <sys/resource.h>

enum { FEWEST_DESCRIPTORS = 64 };

static bool check_descriptor_limit(struct ctx *cx, const struct plan *plan)
{
    struct rlimit files;
    if (!plan->listener || getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        files.rlim_max >= FEWEST_DESCRIPTORS)
        return true;
    return fail(cx, "system",
                "the warden needs %d descriptors; raise `ulimit -Hn`, and set "
                "limits.nofile in the policy to limit the command alone",
                FEWEST_DESCRIPTORS);
}

/* This process becomes the warden, and its child goes on to become the command. Should a step fail
 * here, the child waits for the warden in vain, and ends unstarted when we do. */
static bool start_as_parent(struct ctx *cx, const struct run *run,
                            const struct helper_launch *launch)
{
    pid_t command = prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 ? -1 : fork();
    if (command <= 0)
        return command == 0 || fail_errno(cx, "cannot start the command");
    struct run_report report = {command, 0};
    if (dup2(open_pidfd(command), run->command_fd) < 0 ||
        !fd_send(run->reports, &report, sizeof report, run->command_fd))
        return fail_errno(cx, "cannot tell the relay of the command");
    become_helper(launch, warden_first_capabilities(run->plan));
}

static bool start(struct ctx *cx, struct run *run, const struct plan *plan)
{
    int passed[] = {run->proc,        run->writable_proc,    run->owner,         run->host,
                    run->record->fd,  run->record->tally_fd, run->reports,       run->proxy,
                    run->proxy_ports, run->command_fd,       run->undo.journals, run->undo.linker,
                    run->trust,       run->home.store,       run->home.lock,     run->denials,
                    run->direct_relay};
    struct helper_launch launch;
    if (!helper_prepare(cx, HELPER_WARDEN, &(descriptors){passed, COUNT(passed), 0}, &launch))
        return false;
    bool started =
        run->reports >= 0
            ? start_as_parent(cx, run, &launch)
            : (run->spawn = spawn_orphan(cx, &launch, warden_first_capabilities(plan))) != NULL;
    if (started)
        run->channel = helper_channel(&launch);
    return started;
}

bool warden_start(struct ctx *cx, struct run *run, const struct plan *plan)
{
    if (!check_descriptor_limit(cx, plan))
        return false;
    OWNED int command_fd = run->command_fd = open_pidfd(getpid());
    if (command_fd < 0)
        return fail_errno(cx, "cannot start the warden");
    return start(cx, run, plan);
}

bool warden_start_linker(struct ctx *cx, struct run_undo *undo)
{
    undo->host_journals = undo->journals;
    struct helper_launch launch;
    if (!helper_prepare(cx, HELPER_WARDEN, &(descriptors){&undo->host_journals, 1, 0}, &launch))
        return false;
    struct spawn *spawn = spawn_orphan(cx, &launch, 0);
    if (!spawn || (undo->linker_pid = spawn_finish(spawn)) < 0)
        return helper_failed(cx, HELPER_WARDEN);
    undo->linker = helper_channel(&launch);
    return true;
}

bool warden_instruct(struct ctx *cx, struct run *run)
{
    run->first_group = getpgrp();
    run->tag = new_tag();
    run->command = getpid();
    run->readable = (uintptr_t)run;
    struct flat message = flat_writer(cx);
    flat_run(&message, run);
    if (!flat_send(run->channel, &message))
        return helper_failed(cx, HELPER_WARDEN);
    run->instructed = true;
    return apply_tag(cx, run->tag);
}

bool warden_hand_over(struct ctx *cx, struct run *run, int listener)
{
    if (!proxy_await_exec(cx, run))
        return false;
    if (listener >= 0 && !fd_send(run->channel, &run->proxy_pid, sizeof run->proxy_pid, listener))
        return helper_failed(cx, HELPER_WARDEN);
    if (!await_helper(cx, HELPER_WARDEN, run->channel))
        return false;
    if (spawn_finish(run->spawn) < 0)
        return helper_failed(cx, HELPER_WARDEN);
    return run->proxy_channel < 0 || await_helper(cx, HELPER_PROXY, run->proxy_channel);
}
