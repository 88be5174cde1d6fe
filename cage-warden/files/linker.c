#include "cage-warden/files/linker.h"

#include "base/fd.h"
#include "linux/filters.h"
#include "linux/kernel.h"
#include "linux/privileges.h"
#include "linux/rulesets.h"

#include <sched.h>
#include <sys/prctl.h>

static int channel = -1;

static void flat_request(struct flat *flat, struct link_request *request, cpu_set_t *processors)
{
    FLAT(flat, *processors);
    FLAT(flat, request->device);
    FLAT(flat, request->inode);
    FLAT(flat, request->run);
    FLAT(flat, request->object);
    flat_text(flat, &request->path);
}

bool linker_link(const struct link_request *request)
{
    CTX(cx);
    struct link_request sent = *request;
    struct flat message = flat_writer(&cx);
    cpu_set_t processors = {0};
    sched_getaffinity(0, sizeof processors, &processors);
    flat_request(&message, &sent, &processors);
    bool linked;
    return flat_send(channel, &message) && fd_receive(channel, &linked, sizeof linked, NULL) &&
           linked;
}

/* The warden waits for us, so we run where it does. See processors.h. */
static void move_to(const cpu_set_t *processors)
{
    static cpu_set_t present;
    if (CPU_EQUAL(processors, &present))
        return;
    present = *processors;
    sched_setaffinity(0, sizeof present, &present);
}

static bool serve_request(int from, int root, int runs)
{
    CTX(cx);
    struct link_request request;
    struct flat message = flat_receive(&cx, from);
    cpu_set_t processors;
    flat_request(&message, &request, &processors);
    if (message.broken || !request.path || *request.path != '/')
        return false;
    move_to(&processors);
    bool linked = link_original(root, runs, &request);
    return fd_send(from, &linked, sizeof linked, -1);
}

void become_linker(struct ctx *cx, const struct run *run)
{
    prctl(PR_SET_NAME, "cage-linker");
    int root = open("/", O_PATH | O_CLOEXEC), runs = run->undo.host_journals;
    bool ready = fchdir(root) == 0 && restrict_to_linking(cx, run->plan, root, runs) &&
                 drop_privileges(cx, 0) &&
                 filter_install(cx, filter_for_helper(cx, FOR_WARDEN), NULL);
    while (ready && serve_request(run->channel, root, runs))
        ;
    _exit(0);
}

bool linker_instruct(struct ctx *cx, const struct run *run)
{
    channel = run->undo.linker;
    if (channel < 0)
        return true;
    struct run passed = *run;
    passed.undo.for_linker = true;
    struct flat message = flat_writer(cx);
    flat_run(&message, &passed);
    return flat_send(channel, &message) ||
           fail_errno(cx, "cannot reach the process that links originals");
}
