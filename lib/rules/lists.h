/* The lists behind the hard-deny classes. The build makes them from places.txt, which explains the
 * keywords. */
#pragma once

#include <stddef.h>

enum place_kind {
    PLACE_FOLDER, /* the entries up to the next of these are names in it */
    PLACE_SECRET,
    PLACE_STORE,
    PLACE_TOKEN,
    PLACE_STATE,
    PLACE_RUNS,
    PLACE_PROGRAMS,
    PLACE_SKIP,
    PLACE_AUTOSTART,
    PLACE_SERVICE,
    PLACE_ENGINE,
};

/* A system's places are a list in base/data.h. Each entry is a string
 * that starts with a letter for its kind, from 'A'. An empty string ends the list. */
static inline enum place_kind place_kind_of(const char *entry)
{
    return (enum place_kind)(*entry - 'A');
}

/* At the top of a writable tree or repository. Sorted without regard to case, and no "*" is among
 * a name's first two bytes. */
extern const char *const handoff_names[];
extern const size_t handoff_name_count;
extern const char *const plain_file_names[]; /* the keyword "file" */
extern const char *const inert_names[];

extern const char *const gitdir_names[]; /* in a git folder; from handoff.c */
