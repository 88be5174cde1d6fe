#include "cage-proxy/transfer.h"

#include <string.h>
#include <sys/param.h>

struct transfer transfer_new(struct ctx *cx, struct link *from, struct link *to)
{
    return (struct transfer){.from = from, .to = to, .buffer = reserve(cx, to->batch, 1)};
}

static bool receive(struct transfer *t)
{
    if (!t->unsent_length && t->start) {
        memmove(t->buffer, t->buffer + t->start, t->end - t->start);
        t->end -= t->start;
        t->start = 0;
    }
    bool progress = false;
    while (t->source == SOURCE_OPEN && t->end < t->to->batch) {
        size_t moved;
        enum link_result result =
            link_read(t->from, t->buffer + t->end, t->to->batch - t->end, &moved);
        if (result == LINK_WAITS)
            break;
        progress = true;
        if (result == LINK_MOVED)
            t->end += moved;
        else
            t->source = result == LINK_ENDED ? SOURCE_ENDED : SOURCE_BROKE;
    }
    return progress;
}

static void take_body(struct transfer *t)
{
    t->unsent = t->buffer + t->start;
    t->unsent_length = http_body_take(&t->body, t->unsent, t->end - t->start);
    t->start += t->unsent_length;
    if (t->body.state == BODY_MALFORMED)
        t->unsent_length = 0;
}

static bool send_some(struct transfer *t)
{
    size_t moved = 0;
    enum link_result result = LINK_BROKE;
    if (!t->sink_closed)
        result = link_write(t->to, t->unsent, t->unsent_length, &moved);
    if (result == LINK_WAITS)
        return false;
    if (result != LINK_MOVED) {
        t->sink_closed = true;
        moved = t->unsent_length;
    }
    t->unsent += moved;
    t->unsent_length -= moved;
    return true;
}

bool transfer_step(struct transfer *t)
{
    bool progress = receive(t);
    if (!t->unsent_length)
        take_body(t);
    if (t->unsent_length && send_some(t))
        progress = true;
    return progress;
}

size_t transfer_take_head(struct transfer *t, size_t (*measure)(const char *, size_t),
                          const char **head)
{
    *head = t->buffer + t->start;
    size_t length = measure(*head, MIN(t->end - t->start, HTTP_MAX_HEAD));
    t->start += length;
    return length;
}

void transfer_begin(struct transfer *t, const char *head, struct http_body body)
{
    t->unsent = head;
    t->unsent_length = strlen(head);
    t->body = body;
}

bool transfer_is_full(const struct transfer *t)
{
    return t->end - t->start >= HTTP_MAX_HEAD;
}

bool transfer_is_done(const struct transfer *t)
{
    return !t->unsent_length && t->body.state == BODY_ENDED;
}

bool transfer_is_drained(const struct transfer *t)
{
    return t->source != SOURCE_OPEN && t->start == t->end && !t->unsent_length;
}
