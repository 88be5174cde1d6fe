#include "base/fd.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

void fd_discard(int fd)
{
    if (fd < 0) /* no write to errno, which the namespace helper shares with its launcher */
        return;
    int saved = errno;
    close(fd);
    errno = saved;
}

void fd_close(int *fd)
{
    fd_discard(fd_take(fd));
}

/* A descriptor handed to us may be non-blocking. */
static bool worth_retrying(int fd, short event)
{
    return errno == EINTR ||
           (errno == EAGAIN && poll(&(struct pollfd){.fd = fd, .events = event}, 1, -1) >= 0);
}

size_t fd_read_up_to(int fd, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)bytes + done, size - done));
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}

char *fd_read_all(struct ctx *cx, int fd, size_t limit, size_t *length)
{
    size_t room = 2048, used = 0;
    char *bytes = reserve(cx, room + 1, 1);
    for (;;) {
        ssize_t got = read(fd, bytes + used, room - used);
        if (got == 0)
            break;
        if (got < 0 && !worth_retrying(fd, POLLIN))
            return NULL;
        used += got > 0 ? (size_t)got : 0;
        if (used > limit) {
            errno = EFBIG;
            return NULL;
        }
        if (used == room) {
            room *= 2;
            bytes = memcpy(reserve(cx, room + 1, 1), bytes, used);
        }
    }
    bytes[used] = '\0';
    if (length)
        *length = used;
    return bytes;
}

char *file_read_all(struct ctx *cx, int dir, const char *path, size_t limit)
{
    OWNED int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? NULL : fd_read_all(cx, fd, limit, NULL);
}

bool fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t put = write(fd, (const char *)bytes + done, length - done);
        if (put < 0 && !worth_retrying(fd, POLLOUT))
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

bool fd_send(int channel, const void *bytes, size_t length, int fd)
{
    union control control = {.room = {0}};
    struct iovec part = {(void *)bytes, length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) == (ssize_t)length;
}

bool fd_receive(int channel, void *bytes, size_t length, int *fd)
{
    union control control = {.room = {0}};
    struct iovec part = {bytes, length};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_CMSG_CLOEXEC));
    OWNED int passed = -1;
    if (got >= 0 && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&passed, CMSG_DATA(&control.header), sizeof passed);
    if (got >= 0 && got != (ssize_t)length)
        errno = EPIPE;
    if (got != (ssize_t)length)
        return false;
    if (fd)
        *fd = fd_take(&passed);
    return true;
}

bool sync_folder_of(struct ctx *cx, const char *path)
{
    OWNED int folder = open(path_parent(cx, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && fsync(folder) == 0;
}

bool make_private_folder(struct ctx *cx, const char *path)
{
    if (access(path, F_OK) == 0)
        return true;
    if (errno != ENOENT || !make_private_folder(cx, path_parent(cx, path)))
        return false;
    bool is_new = mkdir(path, 0700) == 0;
    if (is_new ? chmod(path, 0700) < 0 : errno != EEXIST) /* whatever the umask */
        return false;
    return sync_folder_of(cx, path);
}

bool is_ours_alone(int fd)
{
    struct stat st;
    return fstat(fd, &st) == 0 && st.st_uid == geteuid() && !(st.st_mode & (S_IRWXG | S_IRWXO));
}

static void release(void *fd)
{
    fd_close(fd);
}

int fd_own(struct ctx *cx, int fd)
{
    if (fd >= 0) {
        int *owner = alloc(cx, 1, sizeof *owner);
        *owner = fd;
        own(cx, owner, release);
    }
    return fd;
}
