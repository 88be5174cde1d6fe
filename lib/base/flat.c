#include "base/flat.h"

#include "base/fd.h"
#include "base/text.h"
#include <errno.h>

#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_BYTES = 256 << 20 };

struct flat flat_writer(struct ctx *cx)
{
    struct flat flat = {.cx = cx};
    const char *stamp = build_stamp;
    flat_text(&flat, &stamp);
    return flat;
}

struct flat flat_reader(struct ctx *cx, char *bytes, size_t size)
{
    struct flat flat = {cx, .reading = true, .bytes = bytes, .size = size};
    const char *stamp;
    flat_text(&flat, &stamp);
    flat.broken = !stamp || !streq(stamp, build_stamp);
    return flat;
}

static bool has_left(struct flat *flat, size_t size)
{
    flat->broken |= size > flat->size - flat->at;
    return !flat->broken;
}

static void append(struct flat *flat, const void *bytes, size_t size)
{
    if (size > flat->size - flat->at) {
        flat->size = (flat->at + size) * 2 + 4096;
        char *larger = reserve(flat->cx, flat->size, 1);
        flat->bytes = flat->at ? memcpy(larger, flat->bytes, flat->at) : larger;
    }
    memcpy(flat->bytes + flat->at, bytes, size);
    flat->at += size;
}

void flat_bytes(struct flat *flat, void *bytes, size_t size)
{
    if (!flat->reading) {
        append(flat, bytes, size);
    } else if (has_left(flat, size)) {
        memcpy(bytes, flat->bytes + flat->at, size);
        flat->at += size;
    } else {
        memset(bytes, 0, size);
    }
}

/* Its size with the NUL, or 0 for NULL; then the bytes. */
void flat_text(struct flat *flat, const char **text)
{
    uint32_t size = !flat->reading && *text ? (uint32_t)strlen(*text) + 1 : 0;
    FLAT(flat, size);
    if (!flat->reading) {
        if (size)
            append(flat, *text, size);
        return;
    }
    *text = NULL;
    if (!size || !has_left(flat, size))
        return;
    flat->broken = flat->bytes[flat->at + size - 1] != '\0';
    if (!flat->broken)
        *text = flat->bytes + flat->at;
    flat->at += size;
}

void *flat_object(struct flat *flat, const void *written, size_t size)
{
    return flat->reading ? alloc(flat->cx, 1, size) : (void *)written;
}

void *flat_items(struct flat *flat, void *at, size_t *count, size_t size)
{
    FLAT(flat, *count);
    if (!flat->reading)
        return at;
    if (!has_left(flat, *count)) /* each item takes a byte at least */
        *count = 0;
    return alloc(flat->cx, *count, size);
}

void flat_strings(struct flat *flat, strings *list)
{
    FLAT_VEC(flat, *list);
    EACH (text, *list)
        flat_text(flat, text);
}

static bool send_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent =
            TEMP_FAILURE_RETRY(send(fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL));
        if (sent < 0)
            return false;
        done += (size_t)sent;
    }
    return true;
}

bool flat_send(int fd, const struct flat *writer)
{
    return send_all(fd, &writer->at, sizeof writer->at) && send_all(fd, writer->bytes, writer->at);
}

static bool receive_all(int fd, void *bytes, size_t size)
{
    return fd_read_up_to(fd, bytes, size) == size;
}

struct flat flat_receive(struct ctx *cx, int fd)
{
    size_t size;
    if (!receive_all(fd, &size, sizeof size) || size > MOST_BYTES)
        return flat_reader(cx, NULL, 0);
    char *bytes = reserve(cx, size, 1);
    return flat_reader(cx, bytes, receive_all(fd, bytes, size) ? size : 0);
}
