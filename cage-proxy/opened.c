#include "cage-proxy/opened.h"

#include "base/text.h"
#include "cage-proxy/authority.h"
#include "cage-proxy/credentials.h"
#include "cage-proxy/inspect.h"
#include "cage-proxy/issuers.h"
#include "cage-proxy/pump.h"
#include "cage-proxy/refusal.h"
#include "cage-proxy/tls.h"
#include "cage-proxy/transfer.h"
#include "net/stream.h"
#include "policy/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>

/* Large batches are quicker, but a stalled connection holds eight of them. */
enum { LARGE_BATCH = 512 << 10, SMALL_BATCH = HTTP_MAX_HEAD, MOST_WITH_LARGE_BATCHES = 64 };

struct tunnel {
    const struct proxy_setup *setup;
    const struct host_entry *target;
    struct link client, origin;
    struct transfer up, down;
    bool has_answered; /* the origin, at least once */
    bool origin_is_told_of_end;
};

/* How a step leaves the connection. */
enum next {
    GO_ON,
    CLOSE,
    CUT,    /* the response is incomplete, and must not look otherwise */
    REFUSE, /* the client is to be sent the error */
};

const char *opened_prepare(struct ctx *cx, const struct proxy_setup *setup, const char *roots)
{
    host_list hosts = {0};
    EACH (entry, *request_entries(setup->policy))
        if (limits_requests(entry))
            PUSH(cx, hosts, *entry);
    EACH (credential, setup->policy->net.credentials)
        EACH (host, credential->hosts)
            PUSH(cx, hosts, *host);
    /* OpenSSL writes to sockets without MSG_NOSIGNAL. */
    (void)signal(SIGPIPE, SIG_IGN);
    issuers_trust(roots);
    if (!credentials_read(cx, setup) || !openssl_load(cx))
        return NULL;
    return authority_create(cx, &hosts);
}

static enum next refuse_unreadable(struct ctx *cx, const struct tunnel *t)
{
    set_error(cx, "request-refused",
              "net.credentials or net.allow lets only HTTP/1 requests through to %s: %s",
              t->target->text, cx->error.message);
    return REFUSE;
}

static bool origin_is_idle(struct tunnel *t)
{
    transfer_step(&t->down);
    return t->down.source == SOURCE_OPEN && t->down.start == t->down.end;
}

/* A connection may stay idle for as long as the origin keeps it. What a server says first is never
 * passed on: it may not speak HTTP. */
static enum next read_request(struct ctx *cx, struct tunnel *t, struct http_request *request)
{
    int64_t deadline = t->has_answered ? NO_DEADLINE : deadline_in(HANDSHAKE_SECONDS * 1000);
    for (;;) {
        const char *head;
        transfer_step(&t->up);
        if (t->has_answered && !origin_is_idle(t))
            return CLOSE;
        size_t length = transfer_take_head(&t->up, http_tunneled_length, &head);
        if (length && !http_tunneled_parse(cx, head, length, t->target, request))
            return refuse_unreadable(cx, t);
        if (length)
            return GO_ON;
        if (transfer_is_full(&t->up)) {
            refuse_missing_head(cx, EMSGSIZE);
            return REFUSE;
        }
        if (t->up.source != SOURCE_OPEN || !link_wait(&t->client, &t->origin, deadline))
            return CLOSE;
    }
}

/* Moves bytes both ways, or waits until it can. False if the exchange cannot go on. */
static bool advance(struct tunnel *t)
{
    bool went_up = transfer_step(&t->up), went_down = transfer_step(&t->down);
    if (t->up.body.state == BODY_MALFORMED || t->down.body.state == BODY_MALFORMED)
        return false;
    if (t->down.sink_closed)
        return false;
    if (transfer_is_drained(&t->up) && !t->origin_is_told_of_end) {
        t->origin_is_told_of_end = true;
        link_end(&t->origin, t->up.source == SOURCE_ENDED);
    }
    return went_up || went_down || link_wait(&t->client, &t->origin, NO_DEADLINE);
}

static enum next fail_before_response(struct ctx *cx, const struct tunnel *t)
{
    if (t->down.unsent_length)
        return CUT;
    if (t->up.body.state == BODY_MALFORMED) {
        refuse_body(cx, &t->up.body);
        return REFUSE;
    }
    /* Clients try again if a connection that they have used before just closes. */
    if (t->has_answered && transfer_is_drained(&t->down))
        return CLOSE;
    set_error(cx, "bad-response", "the server gave no HTTP response");
    return REFUSE;
}

/* The body goes up meanwhile, as "Expect: 100-continue" needs. */
static const char *read_response_head(struct ctx *cx, struct tunnel *t)
{
    for (;;) {
        const char *head;
        if (!t->down.unsent_length) {
            size_t length = transfer_take_head(&t->down, http_head_length, &head);
            if (length)
                return memchr(head, '\0', length) ? NULL : substring(cx, head, length);
            if (t->down.source != SOURCE_OPEN || transfer_is_full(&t->down))
                return NULL;
        }
        if (!advance(t))
            return NULL;
    }
}

static bool send_interim_head(struct ctx *cx, struct tunnel *t, const char *head)
{
    transfer_begin(&t->down, http_response_head(cx, head, false), (struct http_body){0});
    while (t->down.unsent_length)
        if (!advance(t))
            return false;
    return true;
}

/* Returns NULL if none came. */
static const char *read_final_head(struct ctx *cx, struct tunnel *t)
{
    for (;;) {
        CTX(scratch);
        const char *head = read_response_head(&scratch, t);
        int status = head ? http_status(head) : 0;
        if (status >= 200 || status == 101)
            return format(cx, "%s", head);
        if (!status || !send_interim_head(&scratch, t, head))
            return NULL;
    }
}

static enum next pass_response(struct tunnel *t, const struct http_response *response)
{
    transfer_begin(&t->down, response->head, response->body);
    while (!transfer_is_done(&t->down) && !transfer_is_drained(&t->down))
        if (!advance(t))
            return CUT;
    if (t->down.body.state == BODY_UNTIL_CLOSE)
        return t->down.source == SOURCE_ENDED ? CLOSE : CUT;
    if (!transfer_is_done(&t->down))
        return CUT;
    if (!response->keep_alive)
        return CLOSE;
    /* An origin may answer before it has the whole request. */
    while (!transfer_is_done(&t->up))
        if (transfer_is_drained(&t->up) || !advance(t))
            return CLOSE;
    return GO_ON;
}

static enum next exchange(struct ctx *cx, struct tunnel *t)
{
    struct http_request request;
    enum next next = read_request(cx, t, &request);
    if (next != GO_ON)
        return next;
    if (!inspect_request(cx, t->setup, &request, t->origin.tls != NULL))
        return REFUSE;
    transfer_begin(&t->up, http_request_head(cx, &request, NULL), request.body);
    const char *head = read_final_head(cx, t);
    if (!head)
        return fail_before_response(cx, t);
    t->has_answered = true;
    if (http_status(head) == 101) {
        if (!inspect_switch(cx, &request, head))
            return REFUSE;
        t->up.body.state = BODY_UNTIL_CLOSE;
    }
    /* An origin that leaves a body unread takes it for a request, whose own body could be our next
     * head, with the credentials in it. */
    if (request.body.state != BODY_ENDED && !http_body_is_inert(&t->up.body))
        request.keep_alive = false;
    struct http_response response = http_response_parse(cx, head, &request);
    return pass_response(t, &response);
}

/* A failure is the answer to the first request, since a client shows that and not an alert. */
static enum next start_tls(struct ctx *cx, struct tunnel *t)
{
    if (!tls_accept(cx, &t->client, t->target))
        return CUT;
    if (tls_check_name(cx, &t->client, t->target) && tls_connect(cx, &t->origin, t->target))
        return GO_ON;
    CTX(scratch);
    struct http_request unsent;
    t->origin.awaited = 0;
    read_request(&scratch, t, &unsent);
    return REFUSE;
}

static void finish(struct ctx *cx, struct tunnel *t, enum next next)
{
    if (next == REFUSE) {
        refusal_record(cx, t->setup, t->target);
        link_send_text(&t->client, refusal_response(cx));
    }
    shutdown(t->origin.fd, SHUT_RDWR);
    /* Without TLS, only a reset tells that a response is incomplete. */
    if (next == CUT && !t->client.tls) {
        stream_reset_on_close(t->client.fd, true);
        return;
    }
    link_end(&t->client, next != CUT);
    discard_input(t->client.fd);
}

static void count_down(void *count)
{
    --*(atomic_int *)count;
}

/* For the life of `cx`. */
static size_t choose_batch(struct ctx *cx)
{
    static atomic_int connections;
    own(cx, &connections, count_down);
    return ++connections > MOST_WITH_LARGE_BATCHES ? SMALL_BATCH : LARGE_BATCH;
}

void opened_serve(const struct proxy_setup *setup, int client, int origin,
                  const struct host_entry *target)
{
    CTX(cx);
    size_t batch = choose_batch(&cx);
    struct tunnel t = {setup, target, .client = {client, .batch = batch},
                       .origin = {origin, .batch = batch}};
    t.up = transfer_new(&cx, &t.client, &t.origin);
    t.down = transfer_new(&cx, &t.origin, &t.client);
    char first;
    if (!stream_readable(client, deadline_in(HANDSHAKE_SECONDS * 1000)) ||
        recv(client, &first, 1, MSG_PEEK) != 1)
        return;
    if (fcntl(client, F_SETFL, O_NONBLOCK) < 0 || fcntl(origin, F_SETFL, O_NONBLOCK) < 0)
        return;
    enum next next = first == TLS_HANDSHAKE_RECORD ? start_tls(&cx, &t) : GO_ON;
    if (next != GO_ON) {
        finish(&cx, &t, next);
        return;
    }
    while (next == GO_ON) {
        CTX(one);
        next = exchange(&one, &t);
        if (next != GO_ON)
            finish(&one, &t, next);
    }
}
