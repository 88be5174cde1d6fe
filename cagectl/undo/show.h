/* The parts of cagectl changes. None of them changes a file. */
#pragma once

#include "cagectl/undo/hunks.h"
#include "cagectl/undo/journals.h"
#include "undo/folders.h"

struct shown_change {
    enum change_kind kind;
    const struct item *item, *origin; /* as in struct listed_change */
    unsigned aspects;
    const char *path;
    bool runs_later;
};

struct showing {
    struct ctx *cx;
    struct journals journals;
    struct loaded_run run; /* not locked, so its originals can be pruned at any time */
    struct folders folders;
    VEC(struct shown_change) changes; /* sorted by path */
};

/* Both have a mode of 0 if there is no such file. */
static inline const struct file_state *old_state(const struct shown_change *change)
{
    static const struct file_state none;
    return change->origin ? &change->origin->before.state : &none;
}

static inline const struct file_state *new_state(const struct shown_change *change)
{
    static const struct file_state none;
    return change->kind == REMOVED ? &none : &change->item->after.state;
}

/* Whether the two sides can differ in what they hold. */
static inline bool changes_contents(const struct shown_change *change)
{
    return change->kind == ADDED || change->kind == REMOVED ||
           change->aspects & (OF_BYTES | OF_TYPE);
}

/* contents.c: the bytes of a side that is a regular file. */
struct contents old_contents(struct ctx *cx, const struct showing *s,
                             const struct shown_change *change);
struct contents new_contents(struct ctx *cx, struct showing *s, const struct shown_change *change);

/* later.c: whether the change leaves something that a program outside the cage is likely to run. */
bool runs_later(struct showing *s, const struct shown_change *change);

/* listing.c */
void print_listing(const struct showing *s);
void print_change(const struct showing *s, const char *prefix, const struct shown_change *change);
strings aspect_names(struct ctx *cx, unsigned aspects);
const char *type_name(const struct shown_change *change);

/* patch.c */
bool print_patch(struct showing *s);
