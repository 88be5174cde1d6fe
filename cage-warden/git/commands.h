/* git exits 0 from a checkout in which it could not write a file, and leaves the rest half done. So
 * we keep the originals of what each git command changes, for as long as it runs. A command is a
 * process that calls itself git, with the git processes below it.
 *
 * Any program can take that name, so nothing here is trusted: it only makes refusals whole. */
#pragma once

#include "cage-warden/git/content.h"

#include <pthread.h>

/* What a path held before the command first changed it. */
struct original {
    const char *path;
    struct content content; /* its `fd` is O_PATH */
    struct timespec modified;
    bool was_protected;
    bool is_changed;
    struct file_id left;     /* what the command has left there, or zeros */
    struct timespec settled; /* when it next wrote the index, or zeros */
};

struct moved_folder {
    const char *from, *to;
};

struct command {
    pid_t root;
    int pidfd;
    atomic_int users;
    struct command *next;

    pthread_mutex_t mutex;
    struct ctx cx;
    void *by_path; /* a tsearch tree */
    VEC(struct original *) originals;
    VEC(struct moved_folder) moved;
    strings deferred;
    VEC(struct original *) unsettled;
    size_t kept_bytes;
    bool holds_index, makes_repository;
    bool is_partial; /* something could not be kept, or is another program's by now */
    atomic_bool stopped;
};

bool is_git(struct call *call);

/* NULL if the caller is no part of one. */
struct command *command_of(struct call *call);

/* Whether the caller's command has met a refusal, and may change nothing more. */
bool is_stopped(struct call *call);

/* Comes just before a change, and returns 0 or the error with which that must fail. */
enum touch { TOUCH_MAKE, TOUCH_MOVE, TOUCH_REMOVE, TOUCH_WRITE };
long keep_for_git(struct call *call, const struct place *place, enum touch touch);
void note_moved_folder(struct call *call, const char *from, const char *to);
void note_what_is_left(struct call *call); /* after each guard */

/* Lets a command that is about to write the index believe that a file is gone. Unless it replaces
 * that file, it is stopped when it writes the index. */
bool defer_removal(struct call *call, const char *path);
bool is_removal_deferred(struct call *call, const char *path);
void cancel_deferred_removal(struct call *call, const char *path);

struct file_id id_at(const char *path); /* zeros if nothing is there */
