#include "cage-proxy/authority.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { DAY = 24 * 60 * 60, VALID_DAYS = 365, PEM_LINE = 64, MAPPED_BYTES = 12 };

static X509 *authority;
static EVP_PKEY *authority_key, *server_key;

struct extension {
    int nid;
    const char *value;
};

static bool is_v4(const uint8_t address[16])
{
    static const uint8_t mapped[MAPPED_BYTES] = {[10] = 0xff, 0xff};
    return memcmp(address, mapped, sizeof mapped) == 0;
}

static const char *digits_of(struct ctx *cx, const uint8_t bytes[16], bool v4)
{
    return inet_ntop(v4 ? AF_INET : AF_INET6, v4 ? bytes + MAPPED_BYTES : bytes,
                     alloc(cx, INET6_ADDRSTRLEN, 1), INET6_ADDRSTRLEN);
}

const char *address_digits(struct ctx *cx, const uint8_t address[16])
{
    return digits_of(cx, address, is_v4(address));
}

static const char *range_text(struct ctx *cx, const struct host_entry *range)
{
    uint8_t mask[16] = {0};
    for (unsigned bit = 0; bit < range->prefix; bit++)
        mask[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    return format(cx, "%s/%s", address_digits(cx, range->address),
                  digits_of(cx, mask, is_v4(range->address)));
}

/* A kind of name that no constraint mentions is unlimited, so both kinds are always mentioned. */
static const char *name_constraints(struct ctx *cx, const host_list *hosts)
{
    strings parts = {0};
    bool has_name = false, has_address = false;
    PUSH(cx, parts, "critical");
    EACH (host, *hosts) {
        if (host->kind == HOST_ADDRESS) {
            has_address = true;
            PUSH(cx, parts, format(cx, "permitted;IP:%s", range_text(cx, host)));
        } else {
            has_name = true;
            PUSH(cx, parts, format(cx, "permitted;DNS:%s", host->name));
        }
    }
    if (!has_name)
        PUSH(cx, parts, "permitted;DNS:invalid");
    if (!has_address)
        PUSH(cx, parts, "excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
    return joined(cx, &parts, ",");
}

static EVP_PKEY *new_key(void)
{
    return openssl.EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

/* The subject has no common name, which some clients would hold against the name constraints. */
static bool describe(struct ctx *cx, X509 *certificate, const X509 *issuer)
{
    uint64_t serial;
    arc4random_buf(&serial, sizeof serial);
    const char *name = format(cx, "cage-exec %s %016" PRIx64,
                              issuer == certificate ? "authority" : "proxy", serial);
    return openssl.X509_set_version(certificate, X509_VERSION_3) &&
           openssl.ASN1_INTEGER_set_uint64(openssl.X509_get_serialNumber(certificate), serial) &&
           openssl.X509_gmtime_adj(openssl.X509_getm_notBefore(certificate), -DAY) &&
           openssl.X509_gmtime_adj(openssl.X509_getm_notAfter(certificate),
                                   (long)VALID_DAYS * DAY) &&
           openssl.X509_NAME_add_entry_by_txt(openssl.X509_get_subject_name(certificate), "O",
                                              MBSTRING_ASC, (const unsigned char *)name, -1, -1,
                                              0) &&
           openssl.X509_set_issuer_name(certificate, openssl.X509_get_subject_name(issuer));
}

/* X509_set_pubkey would set up all of OpenSSL's encoders and decoders, to keep a parsed key that
 * only a server's certificate needs. */
static bool set_public_point(X509 *certificate, EVP_PKEY *key)
{
    unsigned char *point = NULL;
    size_t length = openssl.EVP_PKEY_get1_encoded_public_key(key, &point);
    return length && openssl.X509_PUBKEY_set0_param(
                         openssl.X509_get_X509_PUBKEY(certificate),
                         openssl.OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                         openssl.OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)length);
}

static bool extend_and_sign(X509 *certificate, const struct extension *list, size_t count)
{
    X509V3_CTX context = {0};
    openssl.X509V3_set_ctx(&context, authority, certificate, NULL, NULL, 0);
    for (const struct extension *one = list; one < list + count; one++) {
        X509_EXTENSION *made = openssl.X509V3_EXT_nconf_nid(NULL, &context, one->nid, one->value);
        bool added = made && openssl.X509_add_ext(certificate, made, -1);
        openssl.X509_EXTENSION_free(made);
        if (!added)
            return false;
    }
    return openssl.X509_sign(certificate, authority_key, openssl.EVP_sha256()) > 0;
}

static const char *pem_of(struct ctx *cx, const X509 *certificate)
{
    unsigned char *der = NULL;
    int length = openssl.i2d_X509(certificate, &der);
    if (length <= 0)
        return NULL;
    const char *text = base64_encode(cx, der, (size_t)length);
    openssl.CRYPTO_free(der, NULL, 0);
    strings lines = {0};
    for (size_t at = 0, end = strlen(text); at < end; at += PEM_LINE)
        PUSH(cx, lines, format(cx, "%.*s", PEM_LINE, text + at));
    return format(cx, "-----BEGIN CERTIFICATE-----\n%s\n-----END CERTIFICATE-----\n",
                  joined(cx, &lines, "\n"));
}

const char *authority_create(struct ctx *cx, const host_list *hosts)
{
    const struct extension extensions[] = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                           {NID_key_usage, "critical,keyCertSign"},
                                           {NID_subject_key_identifier, "hash"},
                                           {NID_name_constraints, name_constraints(cx, hosts)}};
    const char *pem = NULL;
    authority = openssl.X509_new();
    authority_key = new_key();
    if (authority && authority_key && describe(cx, authority, authority) &&
        set_public_point(authority, authority_key) &&
        extend_and_sign(authority, extensions, COUNT(extensions)))
        pem = pem_of(cx, authority);
    if (!pem)
        set_error(cx, "system", "cannot make the run's certificate: %s", openssl_reason());
    return pem;
}

static void make_server_key(void)
{
    server_key = new_key();
}

bool authority_certify(SSL *connection, const struct host_entry *host)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_server_key);
    CTX(cx);
    const char *name = host->kind == HOST_ADDRESS
                           ? format(&cx, "IP:%s", address_digits(&cx, host->address))
                           : format(&cx, "DNS:%s", host->name);
    const struct extension extensions[] = {{NID_basic_constraints, "critical,CA:FALSE"},
                                           {NID_key_usage, "critical,digitalSignature"},
                                           {NID_ext_key_usage, "serverAuth"},
                                           {NID_subject_key_identifier, "hash"},
                                           {NID_authority_key_identifier, "keyid:always"},
                                           {NID_subject_alt_name, name}};
    X509 *certificate = own(&cx, openssl.X509_new(), free_certificate);
    return server_key && describe(&cx, certificate, authority) &&
           openssl.X509_set_pubkey(certificate, server_key) &&
           extend_and_sign(certificate, extensions, COUNT(extensions)) &&
           openssl.SSL_use_certificate(connection, certificate) == 1 &&
           openssl.SSL_use_PrivateKey(connection, server_key) == 1;
}
