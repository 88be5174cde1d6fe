/* What a launcher tells the warden of a run, and what the warden tells the relay. */
#pragma once

#include "base/flat.h"
#include "linux/home.h"
#include "linux/record.h"

#include <sys/types.h>

struct journal_limits {
    uint64_t bytes, runs; /* of all journals together */
};

/* For fs.undo. On T1, `journals` is a mount of that folder alone. */
struct run_undo {
    int journals;
    int linker;        /* T1: the warden's channel to it */
    pid_t linker_pid;  /* or 0 */
    int host_journals; /* T1: on the host's mounts; only the linker inherits it */
    bool for_linker;   /* the warden has passed the run on, and its reader is the linker */
    struct journal_limits limits;
    const char *workspace;
    strings command;
};

/* Descriptors are -1 where there is none. The warden inherits them under the same numbers. */
struct run {
    const struct plan *plan;
    struct record *record;
    uint64_t tag;
    pid_t command;
    pid_t first_group; /* the process group in which the command starts */
    int command_fd;
    uint64_t readable;    /* an address in the command's memory */
    int proc;             /* the real /proc */
    int writable_proc;    /* T1: a copy of it that is not read-only */
    int owner;            /* a pidfd: the run ends with this process */
    int host;             /* the host's root, to tell what is missing from what is not granted */
    long long timeout_ms; /* 0: none */
    int reports;          /* to the relay, which makes the warden the command's parent */
    int direct_relay;     /* to a relay that is the launcher's parent, and not the warden's */

    struct run_undo undo;
    struct open_home home;
    int trust;   /* the folder of trusted versions; on T1, a mount of that alone */
    int denials; /* the same for the records of denials */
    const char *command_name;

    int proxy;       /* the warden's link to it */
    pid_t proxy_pid; /* sent later, with the listener */
    uint16_t proxy_port;
    int proxy_ports; /* T2: the shared struct admitted_ports */

    /* These are not sent. The launcher hears on them whether each helper is ready. */
    int channel, proxy_channel;
    struct spawn *spawn; /* of the warden, unless it is the command's parent */
    struct spawn *proxy_spawn;
    bool instructed; /* the warden has been sent the run, and cleans up after it */
};

/* Sends or receives a run. Of its plan, only what the warden uses goes along. */
void flat_run(struct flat *flat, struct run *run);

/* The mask of those that it keeps: on T1, to read the run, to mount entries in its /proc and to
 * unmount its home. */
uint64_t warden_capabilities(const struct plan *plan);
/* Those that it starts with. An overlay needs one more to use its own work folder, and the resolver
 * one for its port. */
uint64_t warden_first_capabilities(const struct plan *plan);

/* It opens a few files of the run's entries for writing. It is not let where the same right would
 * reach the kernel's settings, as root's does outside a container. */
bool warden_may_write_proc(void);

/* What the warden sends on `reports`: first the pid with a pidfd, then each wait status. The relay
 * sends a byte to have the command's group continued, and hangs up to end the run. */
struct run_report {
    pid_t pid;
    int status;
};

/* What the warden sends on `direct_relay`. That relay sends a byte when it stops with the command,
 * to be woken once the command runs again. It too hangs up to end the run. With a timeout, the
 * first message brings a pidfd of the warden. */
struct run_news {
    bool is_over; /* otherwise the message only wakes the relay */
    bool timed_out;
    long long record_id; /* see record_store.h; 0 unless the record holds a denial */
};
