#include "base/ctx.h"

#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct block {
    struct block *next;
    void *object;
    void (*release)(void *);
    max_align_t room[];
};

static _Noreturn void out_of_memory(void)
{
    errx(EXIT_REFUSED, "out of memory");
}

static struct block *new_block(struct ctx *cx, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        __builtin_add_overflow(bytes, sizeof(struct block), &bytes))
        out_of_memory();
    struct block *block = calloc(1, bytes);
    if (!block)
        out_of_memory();
    block->next = cx->blocks;
    cx->blocks = block;
    return block;
}

void ctx_free(struct ctx *cx)
{
    int saved = errno;
    while (cx->blocks) {
        struct block *block = cx->blocks;
        cx->blocks = block->next;
        if (block->release)
            block->release(block->object);
        free(block);
    }
    cx->error = (struct error){0};
    errno = saved;
}

void *alloc(struct ctx *cx, size_t count, size_t size)
{
    return new_block(cx, count, size)->room;
}

void *own(struct ctx *cx, void *object, void (*release)(void *))
{
    if (!object)
        out_of_memory();
    struct block *block = new_block(cx, 0, 0);
    block->object = object;
    block->release = release;
    return object;
}

void *vec_grow(struct ctx *cx, void *at, size_t n, size_t *room, size_t size)
{
    if (at && n < *room)
        return at;
    *room = n * 2 + 8;
    void *larger = alloc(cx, *room, size);
    return at ? memcpy(larger, at, n * size) : larger;
}

__attribute__((format(printf, 2, 0))) static char *vformat(struct ctx *cx, const char *fmt,
                                                           va_list args)
{
    char *text;
    if (vasprintf(&text, fmt, args) < 0)
        out_of_memory();
    return own(cx, text, free);
}

char *format(struct ctx *cx, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    char *text = vformat(cx, fmt, args);
    va_end(args);
    return text;
}

char *substring(struct ctx *cx, const char *text, size_t length)
{
    return memcpy(alloc(cx, length + 1, 1), text, length);
}

void set_error(struct ctx *cx, const char *code, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    cx->error = (struct error){code, vformat(cx, fmt, args)};
    va_end(args);
}

void set_system_error(struct ctx *cx, const char *fmt, ...)
{
    int cause = errno;
    va_list args;
    va_start(args, fmt);
    const char *what = vformat(cx, fmt, args);
    va_end(args);
    set_error(cx, "system", "%s: %s", what, strerror(cause));
    errno = cause;
}
