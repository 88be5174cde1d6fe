/* A version is named by the very bytes that are shown: a run can change what an id stands for. */
#include "base/fd.h"
#include "cagectl/trust/trust.h"
#include "judge/store.h"
#include "linux/kernel.h"

#include <limits.h>
#include <sys/stat.h>

static struct version named(struct ctx *cx, mode_t mode, struct contents contents)
{
    struct version version = {mode, contents, NULL};
    if (!contents.fault)
        version.name = version_of(cx, mode, contents.bytes, contents.size);
    return version;
}

static struct version absence(struct ctx *cx)
{
    return named(cx, 0, (struct contents){.bytes = ""});
}

static struct contents failed(void)
{
    return (struct contents){.fault = strerror(errno)};
}

static struct contents target_of(struct ctx *cx, int link)
{
    char *target = alloc(cx, PATH_MAX + 1, 1);
    ssize_t size = readlinkat(link, "", target, PATH_MAX);
    return size < 0 ? failed() : (struct contents){target, .size = (size_t)size};
}

static struct contents bytes_of(struct ctx *cx, int file)
{
    OWNED int fd = open(format(cx, "/proc/self/fd/%d", file), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct contents contents = {0};
    if (fd >= 0)
        contents.bytes = fd_read_all(cx, fd, VERSION_MAX_BYTES, &contents.size);
    return contents.bytes ? contents : failed();
}

/* git replaces a link on the way by a folder, so what lies behind one is not this file. */
struct version present_version(struct ctx *cx, const char *path)
{
    OWNED int fd = open_direct(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return absence(cx);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return named(cx, 0, failed());
    if (S_ISLNK(st.st_mode))
        return named(cx, st.st_mode, target_of(cx, fd));
    if (S_ISREG(st.st_mode))
        return named(cx, st.st_mode, bytes_of(cx, fd));
    return named(cx, st.st_mode, (struct contents){.fault = "it is neither a file nor a link"});
}

struct version checked_out_version(struct ctx *cx, struct git *git, const struct tracked_file *file,
                                   const struct tracked_version *tracked)
{
    if (!tracked->mode)
        return absence(cx);
    struct contents contents = git_read(cx, git, tracked->blob).contents;
    if (!contents.fault && file->gets_crlf && S_ISREG(tracked->mode))
        contents = with_crlf(cx, contents);
    return named(cx, tracked->mode, contents);
}
