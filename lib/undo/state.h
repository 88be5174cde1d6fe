/* All that undo knows of one file, but for its bytes.
 *
 * Throughout lib/undo, the working directory must be the real /proc, and a function that returns a
 * long gives -errno when it fails. */
#pragma once

#include "base/clock.h"
#include "base/flat.h"

#include <errno.h>
#include <stdint.h>
#include <sys/stat.h>

struct attribute {
    const char *name;
    struct {
        char *at;
        size_t n;
    } value;
};
typedef VEC(struct attribute) attributes;

struct file_state {
    uint32_t mode; /* with the type; 0 if there is no file */
    uint32_t owner, group;
    uint64_t device, inode, names, size;
    struct timespec accessed, modified;
    const char *target;    /* of a link */
    attributes attributes; /* sorted by name */
};

/* `fd` may be O_PATH. */
long state_read(struct ctx *cx, int fd, struct file_state *state);

/* A file's mode may close its attributes even to its owner. One with an empty name stands for
 * those. state_read_closed opens the file for a moment, so its mode must have been logged. */
bool attributes_unread(const struct file_state *state);
void state_read_closed(struct ctx *cx, int fd, struct file_state *state);

void flat_state(struct flat *flat, struct file_state *state);

static inline bool same_type(const struct file_state *a, const struct file_state *b)
{
    return (a->mode & S_IFMT) == (b->mode & S_IFMT);
}

/* True also if those of `a` are unread, as there is then nothing to restore. */
bool same_attributes(const struct file_state *a, const struct file_state *b);

/* Whether nobody seems to have changed the file: by its type and mode and, unless it is a folder,
 * its size, its target and the time of its last change. */
bool looks_the_same(const struct file_state *a, const struct file_state *b);

/* A path that leads to one of our descriptors. */
struct link_path {
    char text[sizeof "self/fd/" + 11];
};
struct link_path link_to(int fd);

/* Opens again what `fd` stands for, even if we have closed it to ourselves by its mode. */
int reopen(int fd, int flags);

/* The same for a name, which must not be a link. */
int open_to_read(int folder, const char *name);
