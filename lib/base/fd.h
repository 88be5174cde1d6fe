/* The one way to own a descriptor, and whole reads and writes. All that we open is close-on-exec.
 * Failures leave errno set. */
#pragma once

#include "base/ctx.h"

/* `OWNED int fd = open(...)` closes it at the end of the scope, keeping errno. */
#define OWNED __attribute__((cleanup(fd_leave_scope)))
void fd_discard(int fd);
__attribute__((always_inline)) static inline void fd_leave_scope(const int *fd)
{
    fd_discard(*fd);
}
/* The same, for an owner that goes on: it is left with -1. */
void fd_close(int *fd);

/* Makes ctx_free close `fd`, which may be -1, and returns it. */
int fd_own(struct ctx *cx, int fd);

/* Moves a descriptor out of its owner. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* All that is left to read, with a NUL after it. More than `limit` bytes is EFBIG. */
char *fd_read_all(struct ctx *cx, int fd, size_t limit, size_t *length);
char *file_read_all(struct ctx *cx, int dir, const char *path, size_t limit);
bool fd_write_all(int fd, const void *bytes, size_t length);

/* Returns how many of the bytes came before the end or an error. */
size_t fd_read_up_to(int fd, void *bytes, size_t size);

/* Makes a folder and those above it, for their owner alone. */
bool make_private_folder(struct ctx *cx, const char *path);
bool sync_folder_of(struct ctx *cx, const char *path);

/* Whether `fd` is open, and only its owner, the user, has any right to it. */
bool is_ours_alone(int fd);

/* One message on a Unix socket, with a descriptor or -1 beside it. fd_receive fails with EPIPE
 * unless exactly `length` bytes come. */
bool fd_send(int channel, const void *bytes, size_t length, int fd);
bool fd_receive(int channel, void *bytes, size_t length, int *fd);
