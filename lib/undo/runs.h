/* The folder of journals, which holds a folder for each run, named by its id. That holds:
 *
 *   run.json   struct run_info
 *   log        what the run touched (log.h), until it is sealed
 *   changes    each path before and after (changes.h), once it is sealed
 *   1, 2, ...  the bytes of the original with that number
 *
 * Whoever writes, seals, undoes or removes a run holds a lock on its folder. */
#pragma once

#include "base/ctx.h"

#include <stdint.h>

enum { JOURNAL_VERSION = 1 };

enum change_kind { ADDED, CHANGED, REMOVED, RENAMED, CHANGE_KINDS };
extern const char *const change_names[CHANGE_KINDS];

struct run_info {
    uint32_t id;
    long long version, started;
    const char *workspace;
    strings trees, command;
    uint64_t tag; /* of its processes; 0 for a run of cagectl undo */
    int pid;

    bool sealed;
    bool interrupted; /* its writer died, and a reader has sealed it */
    uint64_t counts[CHANGE_KINDS];
    uint64_t refused; /* changes that failed because their originals could not be kept */
    uint64_t bytes;   /* on the disk */
};

typedef VEC(uint32_t) run_ids;

/* Oldest first. */
run_ids runs_list(struct ctx *cx, int runs);

int run_open(int runs, uint32_t id);

/* Gives `info` the next id, and returns that run's new folder, locked; or -1. */
int run_create(struct ctx *cx, int runs, struct run_info *info);

/* Whether it is not yet sealed, and someone holds its lock. */
bool run_is_being_written(int runs, uint32_t id);

/* A later version is an error, and sets `version`. */
bool run_read(struct ctx *cx, int runs, uint32_t id, struct run_info *info);
bool run_write(struct ctx *cx, int folder, const struct run_info *info);

/* Replaces a file of the run whole. */
bool run_store(int folder, const char *name, const void *bytes, size_t size);

struct original_name {
    char text[12];
};
struct original_name original_name(uint32_t object);

uint64_t run_measure(int folder);

/* The caller holds the lock. */
void run_remove(int runs, uint32_t id, int folder);
