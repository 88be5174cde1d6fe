#include "cage-proxy/tls.h"

#include "base/text.h"
#include "cage-proxy/authority.h"
#include "cage-proxy/issuers.h"

#include <pthread.h>

static const unsigned char protocols[] = "\x08http/1.1";
static SSL_CTX *server_context, *client_context;

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = openssl.SSL_CTX_new(method);
    if (!context ||
        !openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL) ||
        !openssl.SSL_CTX_set_ciphersuites(
            context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"))
        return NULL;
    openssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                             SSL_OP_CIPHER_SERVER_PREFERENCE);
    openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    return context;
}

/* A client that offers only others gets no protocol, and a refusal unless it then speaks HTTP/1. */
static int select_protocol(SSL *tls, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *unused)
{
    (void)tls;
    (void)unused;
    int found = openssl.SSL_select_next_proto((unsigned char **)chosen, length, protocols,
                                              sizeof protocols - 1, offered, offered_length);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static void make_server_context(void)
{
    server_context = new_context(openssl.TLS_server_method());
    if (!server_context)
        return;
    openssl.SSL_CTX_set_num_tickets(server_context, 0);
    openssl.SSL_CTX_set_alpn_select_cb(server_context, select_protocol, NULL);
}

static void make_client_context(void)
{
    client_context = new_context(openssl.TLS_client_method());
    if (!client_context)
        return;
    openssl.SSL_CTX_set_verify(client_context, SSL_VERIFY_PEER, NULL);
    openssl.SSL_CTX_set_alpn_protos(client_context, protocols, sizeof protocols - 1);
    openssl.SSL_CTX_set_cert_verify_callback(client_context, issuers_verify, NULL);
}

static void free_connection(void *tls)
{
    openssl.SSL_free(tls);
}

static bool attach(struct ctx *cx, struct link *link, SSL_CTX *context)
{
    if (!context)
        return false;
    link->tls = own(cx, openssl.SSL_new(context), free_connection);
    return openssl.SSL_set_fd(link->tls, link->fd) == 1;
}

bool tls_accept(struct ctx *cx, struct link *client, const struct host_entry *target)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_server_context);
    if (!attach(cx, client, server_context) || !authority_certify(client->tls, target))
        return false;
    openssl.SSL_set_accept_state(client->tls);
    return link_handshake(client);
}

bool tls_check_name(struct ctx *cx, const struct link *client, const struct host_entry *target)
{
    const char *name = openssl.SSL_get_servername(client->tls, TLSEXT_NAMETYPE_host_name);
    struct host_entry named;
    if (!name)
        return true;
    const char *with_port = format(cx, strchr(name, ':') ? "[%s]:%d" : "%s:%d", name, target->port);
    if (host_parse(cx, with_port, &named) && streq(named.text, target->text))
        return true;
    return fail(cx, "request-refused",
                "TLS names the server %s but the connection is to %s; make them agree", name,
                target->text);
}

static bool expect_name(struct ctx *cx, SSL *tls, const struct host_entry *target)
{
    X509_VERIFY_PARAM *checks = openssl.SSL_get0_param(tls);
    if (target->kind == HOST_ADDRESS)
        return openssl.X509_VERIFY_PARAM_set1_ip_asc(checks, address_digits(cx, target->address));
    openssl.X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return openssl.X509_VERIFY_PARAM_set1_host(checks, target->name, 0) &&
           openssl.SSL_ctrl(tls, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                            (char *)target->name);
}

bool tls_connect(struct ctx *cx, struct link *origin, const struct host_entry *target)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_client_context);
    if (!attach(cx, origin, client_context) || !expect_name(cx, origin->tls, target))
        return fail(cx, "bad-origin", "cannot set up TLS for %s", target->text);
    openssl.SSL_set_connect_state(origin->tls);
    if (link_handshake(origin))
        return true;
    long verdict = openssl.SSL_get_verify_result(origin->tls);
    if (verdict == X509_V_OK)
        return fail(cx, "bad-origin", "TLS with %s failed: %s", target->text, openssl_reason());
    return fail(cx, "bad-origin",
                "the certificate of %s is not trusted: %s; for a company's authority, set "
                "SSL_CERT_FILE before the launch",
                target->text, openssl.X509_verify_cert_error_string(verdict));
}
