/* One trapped system call, and access to the thread that made it. */
#pragma once

#include "base/fd.h"
#include "cage-warden/state.h"
#include "linux/filters.h"
#include "linux/kernel.h"

#include <limits.h>

enum { KEPT_FOLDERS = 8 };

/* The link in /proc for one of a caller's descriptors, or for AT_FDCWD. */
struct folder_link {
    int number, link;
    char *checked_path; /* or NULL; see files/plain_paths.c */
};

/* Descriptors for a recent caller, who will most likely call again. They fail once it is gone. */
struct caller {
    pid_t thread;
    int status, pidfd, name, descriptors;
    int home_lock; /* a description of our own, as each receiver locks by itself */
    struct folder_link folders[KEPT_FOLDERS];
    pid_t git_root; /* see git/commands.h; 0 until it is known */
};

/* A path that led to nothing, and what the call wanted there. */
struct miss {
    int dir;
    const char *text;
    enum right right;
    bool entry;   /* to make, move or remove the name */
    bool creates; /* to make it */
};

/* See git/commands.h. */
struct touched {
    struct original *original;
    int folder; /* which the call holds */
};

struct git_caller {
    enum { PROGRAM_UNKNOWN, PROGRAM_OTHER, PROGRAM_GIT, PROGRAM_GIT_HELPER } program;
    struct command *command;
    VEC(struct touched) touched;
    bool restores;
};

/* The ctx owns the call's memory and descriptors, and is freed before the caller resumes. */
struct call {
    struct ctx cx;
    struct warden *warden;
    struct inner_run *inner; /* the caller's, or NULL; see inner/runs.h */
    const struct plan *plan; /* by which the caller is judged */
    uint64_t id;
    pid_t thread;
    struct seccomp_data data;
    const struct call_pattern *pattern;
    uint64_t turn; /* see workers.h */
    struct caller *caller;
    const char *status; /* the caller's /proc status, once read */

    enum { TREES_SHARED, TREES_WANTED_ALONE, TREES_HELD_ALONE } trees; /* see files/locks.h */
    bool holds_trees;
    bool holds_copy;       /* see files/quick.h */
    bool met_removed_name; /* of a file, whose count of links may then leave that name out */
    struct git_caller git;

    /* For the record of denials, and for what git's user is told. */
    struct denial denial;
    struct verdict denied_by;
    const char *reason; /* a judge's */
    struct miss miss;
};

/* A handler returns the call's result, -errno, or one of these. */
#define CONTINUE LONG_MIN             /* where may_continue says so */
#define ANSWERED_LATER (LONG_MIN + 1) /* by send_answer */

void send_answer(const struct warden *w, uint64_t id, long result);

static inline long result_of(long returned)
{
    return returned < 0 ? -errno : returned;
}

static inline int int_argument(const struct call *call, int index)
{
    return (int)call->data.args[index];
}

static inline const char *call_name(const struct call *call)
{
    return call_names + call->pattern->name;
}

/* Whether a handler's CONTINUE would be honoured. */
bool may_continue(const struct call *call);

/* While the caller waits, its id has not gone to another process: what we read by that id was its
 * own. Ask just before any effect. */
bool still_waiting(const struct call *call);
bool call_is_waiting(const struct warden *w, uint64_t id);

size_t most_descriptors(void);    /* that we may have open */
bool has_ample_descriptors(void); /* so some may be kept open just to save time */

int hold(struct call *call, int fd);             /* closes `fd` when the call ends */
const char *own_link(struct call *call, int fd); /* a path that leads to one of our descriptors */

long read_bytes(struct call *call, uint64_t address, void *bytes, size_t length);
long read_text(struct call *call, uint64_t address, const char **text);
/* The text may be another process's until still_waiting has been asked. */
long peek_at_text(struct call *call, uint64_t address, const char **text);
/* A struct that may grow, as openat2's: `given` bytes, of which those past `size` must be zero. */
long read_struct(struct call *call, uint64_t address, uint64_t given, void *bytes, size_t size);
long write_bytes(struct call *call, uint64_t address, const void *bytes, size_t length);

/* A number from the caller's /proc status, or ULLONG_MAX. */
unsigned long long status_field(struct call *call, const char *name, int base);
pid_t caller_process(struct call *call); /* -1 if it cannot be read */
bool has_one_thread(struct call *call);

/* The caller's name for itself, or "". It proves nothing. */
const char *caller_name(struct call *call);

/* The link in /proc for one of the caller's descriptors, or for AT_FDCWD. */
const char *callers_link(struct call *call, int fd);

static inline struct folder_link *kept_folder(const struct call *call, int dir)
{
    return &call->caller->folders[(unsigned)dir % KEPT_FOLDERS];
}

/* The kernel's path for one of the caller's folders, or for its working one with AT_FDCWD. Returns
 * the length as readlink does. */
ssize_t name_callers_folder(struct call *call, int dir, char path[PATH_MAX]);

/* A copy of one of the caller's descriptors, which the call holds. Needs HAS_GETFD. */
long borrow(struct call *call, int fd);

/* Whether the caller could open `count` more descriptors now. */
bool has_free_descriptors(struct call *call, unsigned count);

/* Gives the caller a copy of `fd`, and returns its number there. */
long add_descriptor(const struct call *call, int fd, bool closes_on_exec);
/* The same, and ends the call at once. Returns ANSWERED_LATER or -errno. */
long answer_with_descriptor(const struct call *call, int fd, bool closes_on_exec);
long add_descriptor_as(const struct call *call, int fd, bool closes_on_exec, int number);

struct caller unknown_caller(void);
void forget_caller(struct caller *caller);
