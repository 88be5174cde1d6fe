#include "net/stream.h"

#include "base/clock.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STACK_SIZE = 512 << 10, IDLE_SECONDS = 60 };

int64_t deadline_in(int milliseconds)
{
    return now_ms() + milliseconds;
}

int time_left(int64_t deadline)
{
    return deadline == NO_DEADLINE ? -1 : (int)MAX(deadline - now_ms(), 0);
}

bool stream_readable(int fd, int64_t deadline)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    errno = ETIMEDOUT;
    return TEMP_FAILURE_RETRY(poll(&input, 1, time_left(deadline))) > 0;
}

size_t stream_read(int fd, char *buffer, size_t limit, size_t (*measure)(const char *, size_t),
                   int64_t deadline)
{
    for (size_t used = 0; used < limit;) {
        if (!stream_readable(fd, deadline))
            return 0;
        errno = EPIPE;
        ssize_t seen = recv(fd, buffer + used, limit - used, MSG_PEEK);
        if (seen <= 0)
            return 0;
        size_t whole = measure(buffer, used + (size_t)seen);
        size_t ours = whole ? whole - used : (size_t)seen;
        if (recv(fd, buffer + used, ours, MSG_WAITALL) != (ssize_t)ours)
            return 0;
        used += ours;
        buffer[used] = '\0';
        if (whole)
            return whole;
    }
    errno = EMSGSIZE;
    return 0;
}

bool stream_send(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t put = send(fd, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (put < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(put, 0);
    }
    return true;
}

bool stream_send_text(int fd, const char *text)
{
    return stream_send(fd, text, strlen(text));
}

void stream_tune(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){IDLE_SECONDS}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void stream_stop_pacing(int fd)
{
    static const char always_allowed[] = "reno";
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, always_allowed, sizeof always_allowed);
}

void stream_reset_on_close(int fd, bool reset)
{
    struct linger linger = {.l_onoff = reset};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    errno = error;
    return !error;
}
