/* Undoing one run: what is to happen at each of its paths (decide.c), and doing it (restore.c). */
#pragma once

#include "cagectl/undo/journals.h"
#include "undo/folders.h"

enum fate {
    FATE_AS_IS, /* it is as it was before, or was not asked for */
    FATE_RESTORE,
    FATE_LEFT, /* it is to be restored, but cannot be */
};

struct step {
    struct file_state present;
    long unseen; /* -errno, if `present` could not be read */
    enum fate fate;
    const char *reason; /* why it is left; NULL if another path's reason says it */
    uint32_t holds;     /* the original that is there now, or 0 */
    bool selected;
    bool along;   /* it is selected only because its folder must give way */
    bool forced;  /* it has been changed since the run */
    bool stays;   /* what is there is mended in place */
    bool enters;  /* it is a folder whose entries are items */
    bool empties; /* ...which has to go */
    bool touched; /* we have changed names in it */
};

/* One original, which may have had several names and may have several now. */
struct original_use {
    const struct file_state *first; /* as it was before the run */
    const struct item *folder;      /* with `name`: where it can be had from, or NULL */
    const char *name;
    bool parked; /* under a name that we gave it */
    bool moved;  /* it has none of its old names, but another */
    bool held;   /* by a path that is to be restored */
    bool wanted; /* at a path that does not hold it */
    bool needs_bytes;
    bool selected, left;
};

struct undoing {
    struct ctx *cx;
    const struct journals *journals;
    const struct loaded_run *run;
    struct journal *journal; /* our own */
    struct folders folders;
    bool force;
    VEC(struct step) steps;    /* by item */
    struct original_use *uses; /* by object */
    size_t done, total;
};

static inline struct step *step_of(const struct undoing *u, const struct item *item)
{
    return &u->steps.at[item->index];
}

/* No paths means all. */
void undo_select(struct undoing *u, const strings *paths);
void undo_decide(struct undoing *u);
void undo_restore(struct undoing *u);

/* For restore.c: gives what `fd` stands for the owner, attributes, mode and times of `wanted`. */
long restore_metadata(struct undoing *u, const struct item *item, int fd,
                      const struct file_state *wanted);
