/* Flat data, by which a launcher and its helpers tell each other things. One function describes a
 * struct for both directions: it names each field to a `struct flat` that writes or reads. */
#pragma once

#include "base/ctx.h"

extern const char build_stamp[];

struct flat {
    struct ctx *cx;
    bool reading;
    bool broken; /* what was read ended early or made no sense; all later fields read as zero */
    char *bytes;
    size_t at, size;
};

/* Both start with the build's stamp, so a reader is broken for another build's data. */
struct flat flat_writer(struct ctx *cx);
struct flat flat_reader(struct ctx *cx, char *bytes, size_t size);

/* For anything without a pointer in it. */
void flat_bytes(struct flat *flat, void *bytes, size_t size);
#define FLAT(flat, field) flat_bytes(flat, &(field), sizeof(field))

void flat_text(struct flat *flat, const char **text); /* which may be NULL */
void flat_strings(struct flat *flat, strings *list);

/* For a pointer to a struct: a reader gets a zeroed one, and a writer its own. */
void *flat_object(struct flat *flat, const void *written, size_t size);

/* The length of a VEC, for which a reader gets zeroed items. Name each item next. */
void *flat_items(struct flat *flat, void *at, size_t *count, size_t size);
#define FLAT_VEC(flat, vec) ((vec).at = flat_items(flat, (vec).at, &(vec).n, sizeof *(vec).at))

/* A writer's data as one message on a stream socket, and a reader for the next message. flat_send
 * sets errno; a reader is broken if no whole message came. */
bool flat_send(int fd, const struct flat *writer);
struct flat flat_receive(struct ctx *cx, int fd);
