#include "undo/state.h"

#include "base/fd.h"
#include "base/text.h"
#include "linux/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

struct link_path link_to(int fd)
{
    struct link_path path;
    (void)snprintf(path.text, sizeof path.text, "self/fd/%d", fd);
    return path;
}

/* Returns the mode to set again afterwards, or -1 with errno unchanged. */
static int allow_owner(int fd)
{
    struct stat st;
    int cause = errno;
    if (cause == EACCES && fstat(fd, &st) == 0 &&
        chmod(link_to(fd).text, (st.st_mode & ALLPERMS) | S_IRUSR | S_IWUSR) == 0)
        return (int)(st.st_mode & ALLPERMS);
    errno = cause;
    return -1;
}

static void restore_mode(int fd, int mode)
{
    int cause = errno;
    chmod(link_to(fd).text, (mode_t)mode);
    errno = cause;
}

int reopen(int fd, int flags)
{
    int opened = open(link_to(fd).text, flags | O_CLOEXEC);
    int mode = opened < 0 ? allow_owner(fd) : -1;
    if (mode >= 0) {
        opened = open(link_to(fd).text, flags | O_CLOEXEC);
        restore_mode(fd, mode);
    }
    return opened;
}

int open_to_read(int folder, const char *name)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
    int opened = open_direct(folder, name, flags, 0);
    if (opened >= 0 || errno != EACCES)
        return opened;
    OWNED int fd = open_direct(folder, name, O_PATH, 0);
    return fd < 0 ? -1 : reopen(fd, flags);
}

static bool read_value(struct ctx *cx, int fd, struct attribute *attribute)
{
    CTX(scratch);
    char *value = reserve(&scratch, XATTR_SIZE_MAX, 1);
    ssize_t size = getxattr(link_to(fd).text, attribute->name, value, XATTR_SIZE_MAX);
    if (size < 0)
        return false;
    attribute->value.at = substring(cx, value, (size_t)size);
    attribute->value.n = (size_t)size;
    return true;
}

/* Leaves out those that no run can change: the system's labels. */
static attributes attributes_read(struct ctx *cx, int fd)
{
    attributes all = {0};
    if (listxattr(link_to(fd).text, NULL, 0) <= 0)
        return all;
    CTX(scratch);
    char *names = reserve(&scratch, XATTR_LIST_MAX, 1);
    ssize_t size = listxattr(link_to(fd).text, names, XATTR_LIST_MAX);
    if (size < 0) /* the names take more room than the kernel will list */
        PUSH(cx, all, {.name = ""});
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        if (after(names + at, "security.") || after(names + at, "trusted."))
            continue;
        struct attribute attribute = {.name = substring(cx, names + at, strlen(names + at))};
        if (read_value(cx, fd, &attribute))
            PUSH(cx, all, attribute);
        else if (errno == EACCES)
            PUSH(cx, all, {.name = ""});
    }
    if (all.n)
        qsort(all.at, all.n, sizeof *all.at, strings_order);
    return all;
}

bool attributes_unread(const struct file_state *state)
{
    return state->attributes.n && !*state->attributes.at[0].name;
}

void state_read_closed(struct ctx *cx, int fd, struct file_state *state)
{
    errno = EACCES;
    int mode = allow_owner(fd);
    if (mode < 0)
        return;
    state->attributes = attributes_read(cx, fd);
    restore_mode(fd, mode);
}

long state_read(struct ctx *cx, int fd, struct file_state *state)
{
    struct stat st;
    if (fstat(fd, &st) < 0)
        return -errno;
    *state = (struct file_state){st.st_mode,
                                 st.st_uid,
                                 st.st_gid,
                                 st.st_dev,
                                 st.st_ino,
                                 st.st_nlink,
                                 (uint64_t)st.st_size,
                                 st.st_atim,
                                 .modified = st.st_mtim};
    if (!S_ISLNK(st.st_mode)) {
        state->attributes = attributes_read(cx, fd);
        return 0;
    }
    char target[PATH_MAX];
    ssize_t length = readlinkat(fd, "", target, sizeof target);
    if (length < 0)
        return -errno;
    state->target = substring(cx, target, (size_t)length);
    return 0;
}

void flat_state(struct flat *flat, struct file_state *state)
{
    FLAT(flat, state->mode);
    if (!state->mode)
        return;
    FLAT(flat, state->owner);
    FLAT(flat, state->group);
    FLAT(flat, state->device);
    FLAT(flat, state->inode);
    FLAT(flat, state->names);
    FLAT(flat, state->size);
    FLAT(flat, state->accessed);
    FLAT(flat, state->modified);
    flat_text(flat, &state->target);
    flat->broken |= S_ISLNK(state->mode) && !state->target;
    FLAT_VEC(flat, state->attributes);
    EACH (attribute, state->attributes) {
        flat_text(flat, &attribute->name);
        flat->broken |= !attribute->name;
        FLAT_VEC(flat, attribute->value);
        flat_bytes(flat, attribute->value.at, attribute->value.n);
    }
}

bool same_attributes(const struct file_state *a, const struct file_state *b)
{
    if (attributes_unread(a) || attributes_unread(b))
        return attributes_unread(a);
    if (a->attributes.n != b->attributes.n)
        return false;
    for (size_t i = 0; i < a->attributes.n; i++) {
        const struct attribute *x = &a->attributes.at[i], *y = &b->attributes.at[i];
        if (!streq(x->name, y->name) || x->value.n != y->value.n ||
            memcmp(x->value.at, y->value.at, x->value.n) != 0)
            return false;
    }
    return true;
}

bool looks_the_same(const struct file_state *a, const struct file_state *b)
{
    if (a->mode != b->mode)
        return false;
    if (!a->mode || S_ISDIR(a->mode))
        return true;
    return a->size == b->size && !time_order(a->modified, b->modified) &&
           (!S_ISLNK(a->mode) || streq(a->target, b->target));
}
