#include "permit/held_file.h"

#include "base/fd.h"
#include "base/text.h"
#include "permit/private.h"

#include <fcntl.h>
#include <sha2.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    CHUNK = 1 << 16,      /* a file no larger is hashed as fast as it is looked up */
    SETTLED_SECONDS = 2,  /* the coarsest step in any file system's times */
    CACHE_BYTES = 1 << 15 /* of lines "STAMP DIGEST", the newest first */
};

static const char *digest_descriptor(struct ctx *cx, int fd)
{
    uint8_t *chunk = alloc(cx, CHUNK, 1);
    char hash[SHA256_DIGEST_STRING_LENGTH];
    SHA2_CTX state;
    SHA256Init(&state);
    ssize_t got;
    for (off_t at = 0; (got = pread(fd, chunk, CHUNK, at)) > 0; at += got)
        SHA256Update(&state, chunk, (size_t)got);
    return got ? NULL : format(cx, "sha256:%s", SHA256End(&state, hash));
}

static const char *stamp_of(struct ctx *cx, const struct stat *st)
{
    return format(cx, "%ju:%ju:%jd:%jd.%ld:%jd.%ld", (uintmax_t)st->st_dev, (uintmax_t)st->st_ino,
                  (intmax_t)st->st_size, (intmax_t)st->st_mtim.tv_sec, st->st_mtim.tv_nsec,
                  (intmax_t)st->st_ctim.tv_sec, st->st_ctim.tv_nsec);
}

static bool has_stamp(struct ctx *cx, int fd, const char *stamp)
{
    struct stat st;
    return fstat(fd, &st) == 0 && streq(stamp_of(cx, &st), stamp);
}

/* The cache only saves time, so no fault of its own stops a launch. */
static const char *cached_digest(struct ctx *cx, const struct held_file *file, const char *store)
{
    CTX(quiet);
    const char *lines = NULL;
    (void)private_read(&quiet, store_file(cx, store, STORE_CACHE), CACHE_BYTES, &lines, NULL);
    const char *key = format(cx, "\n%s ", file->stamp), *found = lines ? strstr(lines, key) : NULL;
    size_t length = strlen("sha256:") + SHA256_DIGEST_STRING_LENGTH - 1;
    if (found && strcspn(found + strlen(key), "\n") == length)
        return substring(cx, found + strlen(key), length);

    /* A page that is dirty in a shared mapping can change without a new ctime. */
    (void)fsync(file->fd);
    const char *digest = digest_descriptor(cx, file->fd);
    OWNED int lock = private_lock(&quiet, store, false);
    if (digest && lock >= 0 && has_stamp(cx, file->fd, file->stamp))
        (void)private_write(
            &quiet, store, STORE_CACHE,
            format(cx, "%s%s%.*s", key, digest, CACHE_BYTES / 2, lines ? lines : ""));
    return digest;
}

static void release(void *fd)
{
    fd_close(fd);
}

bool file_hold(struct ctx *cx, const char *path, const char *store, struct held_file *file)
{
    int *fd = alloc(cx, 1, sizeof *fd);
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    own(cx, fd, release);
    time_t now = time(NULL);
    struct stat st;
    if (*fd < 0 || fstat(*fd, &st) < 0)
        return fail_errno(cx, "cannot read %s, whose digest the approval needs", path);
    if (!S_ISREG(st.st_mode))
        return fail(cx, "usage", "%s has no digest to approve; name a regular file", path);
    char magic[5] = "";
    *file = (struct held_file){*fd,
                               path,
                               .stamp = stamp_of(cx, &st),
                               .recent = st.st_ctime >= now - SETTLED_SECONDS,
                               .native = pread(*fd, magic, 4, 0) == 4 && streq(magic, "\177ELF"),
                               .linked = st.st_nlink > 1};
    file->digest = store && st.st_size > CHUNK && !file->recent && access(store, F_OK) == 0
                       ? cached_digest(cx, file, store)
                       : digest_descriptor(cx, *fd);
    return file->digest || fail_errno(cx, "cannot read %s", path);
}

bool file_is_held(struct ctx *cx, const struct held_file *file, int fd)
{
    const char *digest = file->recent ? digest_descriptor(cx, file->fd) : file->digest;
    return digest && streq(digest, file->digest) && has_stamp(cx, fd, file->stamp);
}
