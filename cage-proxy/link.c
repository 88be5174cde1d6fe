#include "cage-proxy/link.h"

#include "net/stream.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_MS = 30000 };

static enum link_result tls_result(struct link *link, int returned)
{
    if (returned > 0)
        return LINK_MOVED;
    switch (openssl.SSL_get_error(link->tls, returned)) {
    case SSL_ERROR_WANT_READ:
        link->awaited |= POLLIN;
        return LINK_WAITS;
    case SSL_ERROR_WANT_WRITE:
        link->awaited |= POLLOUT;
        return LINK_WAITS;
    case SSL_ERROR_ZERO_RETURN:
        return LINK_ENDED;
    default:
        return LINK_BROKE;
    }
}

static enum link_result plain_result(struct link *link, ssize_t returned, short event,
                                     size_t *moved)
{
    if (returned > 0) {
        *moved = (size_t)returned;
        return LINK_MOVED;
    }
    if (returned == 0)
        return LINK_ENDED;
    if (errno != EAGAIN)
        return LINK_BROKE;
    link->awaited = (short)(link->awaited | event);
    return LINK_WAITS;
}

enum link_result link_read(struct link *link, char *bytes, size_t room, size_t *moved)
{
    if (!link->tls)
        return plain_result(link, recv(link->fd, bytes, room, 0), POLLIN, moved);
    openssl.ERR_clear_error();
    return tls_result(link, openssl.SSL_read_ex(link->tls, bytes, room, moved));
}

static enum link_result flush_records(struct link *link)
{
    BIO *buffer = openssl.SSL_get_wbio(link->tls);
    if (openssl.BIO_ctrl(buffer, BIO_CTRL_FLUSH, 0, NULL) > 0)
        return LINK_MOVED;
    if (!openssl.BIO_test_flags(buffer, BIO_FLAGS_SHOULD_RETRY))
        return LINK_BROKE;
    link->awaited |= POLLOUT;
    return LINK_WAITS;
}

enum link_result link_write(struct link *link, const char *bytes, size_t length, size_t *moved)
{
    if (!link->tls)
        return plain_result(link, send(link->fd, bytes, length, MSG_NOSIGNAL), POLLOUT, moved);
    if (!link->unflushed) {
        openssl.ERR_clear_error();
        int returned = openssl.SSL_write_ex(link->tls, bytes, length, moved);
        if (returned <= 0)
            return tls_result(link, returned);
        link->unflushed = *moved;
    }
    enum link_result result = flush_records(link);
    if (result == LINK_MOVED) {
        *moved = link->unflushed;
        link->unflushed = 0;
    }
    return result;
}

/* poll reports a hang-up whatever it is asked, so a link that awaits nothing is left out. */
static struct pollfd take_awaited(struct link *link)
{
    if (!link || !link->awaited)
        return (struct pollfd){.fd = -1};
    struct pollfd watched = {.fd = link->fd, .events = link->awaited};
    link->awaited = 0;
    return watched;
}

bool link_wait(struct link *link, struct link *other, int64_t deadline)
{
    struct pollfd watched[] = {take_awaited(link), take_awaited(other)};
    if (watched[0].fd < 0 && watched[1].fd < 0)
        return false;
    return TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), time_left(deadline))) > 0;
}

/* Left to itself, OpenSSL makes system calls for each record, and its own read-ahead moves all that
 * is left after each one. The buffer never waits to be full: a read takes what has arrived, and
 * link_write flushes. Few large reads also cost the sender few acknowledgements. */
static bool buffer_records(struct link *link)
{
    enum { FRAMING_BYTES = 4096, FOR_READING = 0, FOR_WRITING = 1 };
    long batch = (long)link->batch;
    BIO *buffer = openssl.BIO_new(openssl.BIO_f_buffer());
    BIO *socket = openssl.BIO_new_socket(link->fd, BIO_NOCLOSE);
    if (!buffer || !socket ||
        openssl.BIO_int_ctrl(buffer, BIO_C_SET_BUFF_SIZE, 2 * batch, FOR_READING) <= 0 ||
        openssl.BIO_int_ctrl(buffer, BIO_C_SET_BUFF_SIZE, batch + FRAMING_BYTES, FOR_WRITING) <=
            0) {
        openssl.BIO_free(buffer);
        openssl.BIO_free(socket);
        return false;
    }
    openssl.BIO_push(buffer, socket);
    openssl.SSL_set_bio(link->tls, buffer, buffer);
    return true;
}

bool link_handshake(struct link *link)
{
    int64_t deadline = deadline_in(PATIENCE_MS);
    enum link_result result;
    do {
        openssl.ERR_clear_error();
        result = tls_result(link, openssl.SSL_do_handshake(link->tls));
    } while (result == LINK_WAITS && link_wait(link, NULL, deadline));
    return result == LINK_MOVED && buffer_records(link);
}

bool link_send_text(struct link *link, const char *text)
{
    int64_t deadline = deadline_in(PATIENCE_MS);
    for (size_t moved; *text;) {
        link->awaited = 0;
        enum link_result result = link_write(link, text, strlen(text), &moved);
        if (result == LINK_MOVED)
            text += moved;
        else if (result != LINK_WAITS || !link_wait(link, NULL, deadline))
            return false;
    }
    return true;
}

static void send_closing_alert(struct link *link)
{
    int64_t deadline = deadline_in(PATIENCE_MS);
    openssl.ERR_clear_error();
    openssl.SSL_shutdown(link->tls); /* the buffer has room for the alert */
    do {
        link->awaited = 0;
    } while (flush_records(link) == LINK_WAITS && link_wait(link, NULL, deadline));
}

void link_end(struct link *link, bool complete)
{
    if (link->tls && complete)
        send_closing_alert(link);
    shutdown(link->fd, SHUT_WR);
}
