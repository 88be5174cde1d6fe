/* What a plan does with each group of system calls. */
#include "plan/lower.h"
#include "plan/sockets.h"
#include "plan/way.h"
#include "rules/table.h"

#include <errno.h>

static const struct call_rule pass = {CALL_PASS, 0, NULL}, allow = {CALL_ALLOW, 0, NULL},
                              ask = {CALL_ASK, 0, NULL};

static struct call_rule deny(int error, const char *rule)
{
    return (struct call_rule){CALL_DENY, error, rule};
}

static struct call_rule pretend(int error)
{
    return (struct call_rule){CALL_PRETEND, error, NULL};
}

static struct call_rule class_rule(const struct plan *plan, enum deny_class class,
                                   struct call_rule waived)
{
    return plan->rules.waived[class] ? waived : deny(EPERM, class_info[class].name);
}

static void lower_process_calls(struct plan *plan)
{
    const struct policy *policy = plan->policy;
    const struct facts *facts = plan->facts;
    struct call_rule *calls = plan->calls;
    bool tracks = plan->own_proc && plan->listener && policy->fork;

    calls[CALLS_RETAG] = plan->warden ? pretend(EPERM) : pass;
    calls[CALLS_DEATH_SIGNAL] =
        policy->die_with_owner && facts->owner_unseen ? pretend(EPERM) : pass;
    calls[CALLS_KERNEL_SURFACE] = class_rule(plan, CLASS_KERNEL_SURFACE, allow);
    /* It would open a hidden file unseen. */
    struct call_rule waived = plan->read_traps & TRAP_TO_HIDE ? deny(EPERM, "fs.hide") : allow;
    calls[CALLS_IO_URING] = class_rule(plan, CLASS_KERNEL_SURFACE, waived);
    calls[CALLS_TERMINAL_INJECTION] = class_rule(plan, CLASS_TERMINAL_INJECTION, pass);
    calls[CALLS_FORK] = policy->fork ? pass : deny(EPERM, "process.fork");
    calls[CALLS_MOUNTING] = calls[CALLS_NEW_NAMESPACE] = class_rule(plan, CLASS_NAMESPACES, allow);
    if (plan->read_traps & TRAP_TO_HIDE && !plan->rules.waived[CLASS_NAMESPACES])
        calls[CALLS_AFFINITY] = ask;
    bool judges_programs = policy->exec == EXEC_NEVER || plan->read_traps & TRAP_TO_HIDE;
    calls[CALLS_EXEC] =
        tracks || judges_programs || (facts->watch_reads && plan->listener) ? ask : pass;
    calls[CALLS_NEW_PROCESS] = tracks ? ask : pass;
    calls[CALLS_CHILD_HANDLER] = policy->fork && (plan->guard || plan->read_traps) ? ask : pass;
    calls[CALLS_SYSV] = deny(EPERM, "ipc.sysv");
    if (policy->sysv && plan->t1)
        calls[CALLS_SYSV] = allow;
    else if (policy->sysv && plan->listener)
        calls[CALLS_SYSV] = ask;

    /* Landlock does not look at a memfd. It counts as part of the tmp, where there is one. */
    if (policy->map_exec == MAP_GRANTED)
        calls[CALLS_SYSV_EXEC] = calls[CALLS_MEMFD] = deny(ENOSYS, "process.map_exec");
    else if (policy->exec == EXEC_GRANTED && !policy->tmp)
        calls[CALLS_MEMFD] = plan->listener ? ask : deny(ENOSYS, "process.exec");

    struct call_rule outside = class_rule(plan, CLASS_PROCESS_ACCESS, pass);
    calls[CALLS_SELF] = calls[CALLS_COMMAND] = calls[CALLS_OWN_GROUP] = allow;
    calls[CALLS_PROCESS] = plan->listener ? ask : outside;
    calls[CALLS_JOIN_GROUP] = plan->listener ? ask : pass;
    calls[CALLS_PROCESSES] = deny(EPERM, class_info[CLASS_PROCESS_ACCESS].name);
    if (plan->scope_signals)
        calls[CALLS_SIGNAL] = facts->watch && plan->listener ? ask : pass;
    else if (plan->listener || !plan->any_signal) {
        calls[CALLS_SIGNAL] = plan->listener ? ask : outside;
        calls[CALLS_SIGNAL_PIDFD] = pretend(ENOSYS);
        calls[CALLS_SIGNAL_UNSEEN] = deny(EPERM, class_info[CLASS_PROCESS_ACCESS].name);
        calls[CALLS_SIGNAL_BY_TERMINAL] = plan->any_signal ? pass : outside;
    }
}

/* Landlock sees no change of metadata. On T1 read-only mounts bound those, but for the setuid bits
 * and for the files that the run inherits, which lie on the host's mounts. */
static void lower_metadata_calls(struct plan *plan, bool writes)
{
    struct call_rule *calls = plan->calls;
    if (plan->guard || (plan->listener && writes && plan->exposes_inherited)) {
        calls[CALLS_METADATA] = ask;
    } else if (writes && plan->t1) {
        calls[CALLS_SETID_CHMOD] = class_rule(plan, CLASS_PRIVILEGE, pass);
        if (plan->listener && calls[CALLS_SETID_CHMOD].action == CALL_DENY)
            calls[CALLS_SETID_CHMOD] = ask; /* a folder may have the bits */
    } else {
        calls[CALLS_METADATA] = deny(EPERM, "fs.write");
    }
}

/* No filter sees the flags of openat2. Three of them pass by Landlock: access mode 3, O_TRUNC below
 * ABI 3, and the setuid bits of a new file. The first gains nothing where the root holds only what
 * is granted; the last nothing where the run itself can make no file that outlasts it. */
static void lower_openat2(struct plan *plan, bool writes_host)
{
    const struct facts *facts = plan->facts;
    bool makes_lasting_files = writes_host && (!plan->guard || plan->kernel_writes_trees);
    plan->any_open_is_safe = plan->t1 && !plan->read_traps && !facts->inherits_folder &&
                             facts->landlock_abi >= 3 &&
                             (!makes_lasting_files || plan->rules.waived[CLASS_PRIVILEGE]);
    if (plan->any_open_is_safe && !plan->guard)
        plan->calls[CALLS_OPENAT2] = allow;
    else if (plan->listener)
        plan->calls[CALLS_OPENAT2] = ask;
}

static void lower_file_calls(struct plan *plan)
{
    struct call_rule *calls = plan->calls;
    bool writes = false, writes_host = false;
    EACH (grant, plan->grants) {
        bool writable = grant->rights & MAY_WRITE && !grant->direct;
        writes |= writable;
        writes_host |= writable && !marked(&plan->rules, EFFECT_SCRATCH, grant->path);
    }

    calls[CALLS_FILE_QUERY] = allow;
    calls[CALLS_FILE_CONTROL] = class_rule(plan, CLASS_FCNTL_MODIFY, pass);
    calls[CALLS_PTY_PEER] = plan->t1 ? pass : pretend(EPERM); /* openpty then goes by name */
    calls[CALLS_SETID_CREATE] = class_rule(plan, CLASS_PRIVILEGE, pass);
    calls[CALLS_OPEN_UNCHECKED] = deny(EACCES, class_info[CLASS_FCNTL_MODIFY].name);
    calls[CALLS_WRITE] = plan->guard ? ask : pass;
    calls[CALLS_DRAFT] = plan->rules.waived[CLASS_TRUST_HANDOFF] ? pass : calls[CALLS_WRITE];
    calls[CALLS_SHM_READ] = plan->shm ? ask : pass;
    bool watches = plan->listener && plan->facts->watch_reads;
    calls[CALLS_READ] = watches || plan->read_traps ? ask : pass;
    /* On T1 what is not granted is not there, and a program that looks first never opens it. */
    calls[CALLS_LOOK] = plan->t1 && watches ? ask : pass;
    calls[CALLS_GETCWD] = plan->read_traps & TRAP_FOR_HOME || lists_ways(plan) ? ask : pass;
    calls[CALLS_LOCK] = plan->read_traps ? ask : pass;
    if (!plan->t1 && plan->read_traps)
        calls[CALLS_LOOK_BY_PATH] = calls[CALLS_EXEC] = ask;
    lower_metadata_calls(plan, writes);
    lower_openat2(plan, writes_host);
    if (plan->guard)
        calls[CALLS_TRUNCATE] = ask;
    else if (plan->facts->landlock_abi < 3)
        calls[CALLS_TRUNCATE] = deny(EACCES, "fs.write");
}

static void lower_socket_calls(struct plan *plan)
{
    struct call_rule *calls = plan->calls;
    const struct call_rule no_net = deny(EACCES, "net"), no_unix = deny(EACCES, "ipc.unix_sockets");
    bool all = plan->net == NET_ALL, some = plan->net != NET_NONE;
    bool shared = plan->shared_network;
    /* The warden connects the run's sockets. If it cannot borrow them, it must make them. */
    bool connects = plan->unix_sockets && !kernel_judges_addresses(plan);
    struct call_rule make = connects && !(plan->facts->features & HAS_GETFD) ? ask : allow;

    /* A datagram socket can send to any path without connecting, unless Landlock sees the path.
     * And where nothing judges a bind, it could take an abstract name on the host. */
    bool datagrams = plan->facts->landlock_abi >= SOCKET_PATHS_ABI;
    if (datagrams && (plan->unix_sockets || plan->own_network))
        calls[CALLS_PAIR_DATAGRAM] = allow;
    else
        calls[CALLS_PAIR_DATAGRAM] = plan->listener ? ask : no_unix;
    calls[CALLS_SOCKET_UNIX_DATAGRAM] = datagrams && plan->unix_sockets ? make : no_unix;
    calls[CALLS_PAIR] = allow;
    calls[CALLS_SOCKET_UNIX] = plan->unix_sockets ? make : no_unix;
    calls[CALLS_SOCKET_TCP] = some ? make : pass;
    calls[CALLS_SOCKET_UDP] = shared ? ask : calls[CALLS_SOCKET_TCP];
    calls[CALLS_SOCKET_IP] = all ? make : no_net;
    calls[CALLS_SOCKET_ROUTE] =
        all || plan->own_network || plan->rules.waived[CLASS_SOCKET_FAMILIES]
            ? make
            : deny(EAFNOSUPPORT, class_info[CLASS_SOCKET_FAMILIES].name);
    if (shared && !plan->rules.waived[CLASS_SOCKET_FAMILIES])
        calls[CALLS_SOCKET_ROUTE] = calls[CALLS_ROUTE_REQUEST] = ask;
    calls[CALLS_SOCKET_OTHER] = plan->rules.waived[CLASS_SOCKET_FAMILIES]
                                    ? make
                                    : deny(EAFNOSUPPORT, class_info[CLASS_SOCKET_FAMILIES].name);
    calls[CALLS_ADDRESS] = connects ? ask : pass;
    calls[CALLS_LISTEN] = calls[CALLS_ADDRESS];
    calls[CALLS_PEER_NAME] = has_stand_ins(plan) ? ask : pass;
    calls[CALLS_TCP_DETOUR] = shared ? deny(ENOPROTOOPT, "net") : pass;
    calls[CALLS_SHARE_PORT] = shared ? ask : pass;
}

void lower_calls(struct plan *plan)
{
    struct call_rule *calls = plan->calls;
    lower_process_calls(plan);
    lower_file_calls(plan);
    lower_socket_calls(plan);
    if (!plan->listener)
        return;
    /* With the warden dead, a new listener could answer in its place. */
    calls[CALLS_NEW_LISTENER] = pretend(EBUSY);
    /* The warden must be able to read the arguments of the calls that it answers. */
    calls[CALLS_UNDUMPABLE] = pretend(0);
    /* What the warden does for the run would pass by a ruleset made inside. */
    calls[CALLS_LANDLOCK] = ask;
}
