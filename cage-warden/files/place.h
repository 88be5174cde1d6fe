/* A file, or a name for one, that the warden holds open, with the path by which the policy knows
 * it. Functions that return a long give 0 or -errno. */
#pragma once

#include "cage-warden/files/locks.h"

#include <sys/stat.h>

enum { LONGEST_PATH = 1 << 16 }; /* from the root */

struct place {
    const char *path; /* NULL for an object that has no name in the run's view */
    const char *link; /* the link in a process's entry that the last name led to, or NULL */

    int folder;       /* -1 for an object that was not reached by a name in a folder */
    const char *name; /* in `folder`; a final slash is kept */

    int object; /* O_PATH; -1 until open_object */
    bool exists;
    struct statx st;

    bool by_descriptor; /* reached through a descriptor of the run's, or its link in /proc */
    bool in_memory;     /* a pipe, a socket or a memfd */
    bool redirected; /* see redirect.h: the kernel would go elsewhere, so the call must not continue
                      */
};

/* statx that follows no link, and does not wait for a file server. "" is `dir` itself. */
long examine(int dir, const char *name, struct statx *st);

static inline struct file_id id_of(const struct statx *st)
{
    return (struct file_id){(uint64_t)st->stx_dev_major << 32 | st->stx_dev_minor, st->stx_ino};
}

static inline struct timespec time_of(struct statx_timestamp stamp)
{
    return (struct timespec){stamp.tv_sec, stamp.tv_nsec};
}

static inline bool is_folder_or_link(const struct place *place)
{
    return S_ISDIR(place->st.stx_mode) || S_ISLNK(place->st.stx_mode);
}

/* Sets `exists` and `st` from what has the name now. */
long look_at(struct call *call, struct place *place);

long open_object(struct call *call, struct place *place);

/* The place of what a link in /proc leads to; and of a descriptor of the caller's, or AT_FDCWD. */
long locate_behind(struct call *call, int dir, const char *link, struct place *place);
long locate_descriptor(struct call *call, int fd, struct place *place);
/* The same for a descriptor that the call holds, or the error that came in its place. */
long locate_held(struct call *call, long fd, struct place *place);

long read_link(struct call *call, int dir, const char *name, const char **target);

/* The process whose entry in /proc holds `path`, or 0. */
pid_t process_of(const char *path);

struct verdict judge_place(struct call *call, enum right right, const struct place *place);

/* Whether trust-handoff holds there: it is neither the run's own space nor waived. */
bool is_guarded(struct call *call, const char *path);

/* Whether the object may get another name: a socket that is denied by its name may not. */
struct verdict judge_renaming(struct call *call, const struct place *place, struct verdict so_far);

/* The mode for a new file in `folder`, or -errno. Our threads share one umask, which is 0. */
long creation_mode(struct call *call, int folder, mode_t wanted);
