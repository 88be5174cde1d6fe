/* What planning knows about the host. Planning makes no system call: it sees files only through
 * the read-only view that it is handed. */
#pragma once

#include "policy/policy.h"

#include <stdint.h>

enum node_type {
    NODE_MISSING,
    NODE_BLOCKED, /* a folder on the way cannot be searched */
    NODE_FILE,
    NODE_FOLDER,
    NODE_LINK,
    NODE_SOCKET,
    NODE_DEVICE /* or a FIFO */
};

struct node {
    enum node_type type;
    uint64_t device, inode, names;
    bool ours;   /* the user owns it, or its mode lets others write */
    bool public; /* its mode lets everyone read */
    bool owned;  /* by the user */
};

struct folder_entry {
    const char *name;
    enum node_type type;
};
typedef struct {
    struct folder_entry *at;
    size_t n, room;
    int error;     /* if the folder could not be listed; it then has no entries */
    bool is_empty; /* for certain: a view may also withhold entries without an error */
} folder_entries;

/* Neither look nor read_link follows a final link. */
struct view {
    struct node (*look)(const char *path);
    const char *(*read_link)(struct ctx *cx, const char *path);
    /* The whole text, or NULL with errno set: EFBIG above 16 MiB, EILSEQ if it holds a NUL. */
    const char *(*read_file)(struct ctx *cx, const char *path);
    folder_entries (*list)(struct ctx *cx, const char *path, size_t most);
    bool (*folds_case)(struct ctx *cx, const char *path);
    const char *(*home_of)(struct ctx *cx, const char *user); /* NULL if it is unknown */
};

enum feature {
    HAS_LANDLOCK = 1 << 0,
    HAS_NAMESPACES = 1 << 1,   /* T1 */
    HAS_LISTENER = 1 << 2,     /* a warden can answer the run's system calls */
    HAS_SIDECAR = 1 << 3,      /* ...without being the run's ancestor */
    HAS_SIGNAL_SCOPE = 1 << 4, /* Landlock keeps signals inside */
    HAS_GETFD = 1 << 5,        /* the warden can borrow the run's descriptors */
    HAS_SIGNED_TCP = 1 << 6,   /* the warden can keep strangers from the run's servers */
    HAS_NPROC = 1 << 7,        /* the kernel exempts root from RLIMIT_NPROC */
    HAS_SEATBELT = 1 << 8,
};

/* What lies behind a descriptor that the command gets, unless it is a pipe or a socket. */
struct inherited_file {
    const char *path; /* NULL if it has no name */
    struct node node;
    bool readable;
};

/* What the run reads in place of one of the host's files. */
struct file_copy {
    const char *path, *text;
};

/* For fs.home. Its paths are free of links. */
struct home_facts {
    const char *path;          /* of the real home, or NULL */
    const char *state, *store; /* the state folder, and the folder of all homes in it */
    const char *id, *owner;    /* its name in the store, and what it belongs to */
    const char *files;         /* where its files go; NULL if the store cannot be written */
};

struct facts {
    bool macos;
    const struct system *system; /* NULL for Linux; read it through system_of */
    unsigned features;
    int landlock_abi;
    const char *kernel;

    unsigned uid;
    const char *home; /* what "~" means, free of links; or NULL */
    strings homes;    /* of all people, ours included */
    int homes_error;  /* why the list of people could not be read, or 0 */
    struct home_facts private_home;
    const char *outer_home; /* inside a cage: its private home, if a grant lies in that */
    const char *cwd;        /* where the command starts */
    char **environment;
    const char *terminal;    /* the device behind a standard stream, or NULL */
    bool terminal_reopens;   /* it is the user's, and its name opens it */
    const char *host_tmp;    /* where T2 makes the run's tmp */
    const char *unique_name; /* ...and under which name */
    const char *user_tmp;    /* macOS: where xcrun keeps its cache, or NULL */
    strings own_files;       /* the launcher's binaries, the policy file, the run's reports */
    strings programs;        /* those of them that need `data_file` to start */
    const char *data_file;
    const char *connector;    /* our cagectl, which ssh needs to reach the proxy; or NULL */
    const char *policy_file;  /* where the policy was read, or NULL */
    strings credential_files; /* those of its files that hold a password */
    strings passages;         /* paths whose links must lead the same way inside */
    variables placeholders;   /* of the credentials that have a value */
    VEC(struct file_copy) copies;
    VEC(struct inherited_file) inherited;
    bool inherits_folder;
    bool owner_unseen; /* the parent process is outside our PID namespace */
    bool needs_t1;     /* a host without namespaces is refused */
    bool explains;     /* a denial must name its rule even where nothing is granted */
    bool relays;       /* the launcher stays as the parent anyway */
    bool watch;        /* denials are to be reported */
    bool watch_reads;  /* ...those of reading and executing too */
    const struct view *view;
};
