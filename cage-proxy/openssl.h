/* OpenSSL's functions, as `openssl.NAME`. The library is loaded only for a policy that opens a
 * host, because loading it takes about as long as the rest of a launch. */
#pragma once

#include "base/ctx.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

// clang-format off
#define OPENSSL_FUNCTIONS(X) \
    X(ASN1_INTEGER_set_uint64) X(ASN1_get_object) X(BIO_ctrl) X(BIO_f_buffer) X(BIO_free) \
    X(BIO_int_ctrl) X(BIO_new) X(BIO_new_mem_buf) X(BIO_new_socket) X(BIO_push) X(BIO_test_flags) \
    X(CRYPTO_free) X(ERR_clear_error) X(ERR_peek_error) X(ERR_reason_error_string) \
    X(EVP_DecodeBlock) X(EVP_EncodeBlock) X(EVP_PKEY_Q_keygen) X(EVP_PKEY_get1_encoded_public_key) \
    X(EVP_sha256) X(OBJ_nid2obj) X(OPENSSL_init_crypto) X(OPENSSL_sk_num) X(OPENSSL_sk_value) \
    X(PEM_bytes_read_bio) X(RAND_set_DRBG_type) X(SSL_CTX_ctrl) X(SSL_CTX_new) \
    X(SSL_CTX_set_alpn_protos) X(SSL_CTX_set_alpn_select_cb) X(SSL_CTX_set_cert_verify_callback) \
    X(SSL_CTX_set_ciphersuites) X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_options) \
    X(SSL_CTX_set_verify) X(SSL_ctrl) X(SSL_do_handshake) X(SSL_free) X(SSL_get0_param) \
    X(SSL_get_error) X(SSL_get_servername) X(SSL_get_verify_result) X(SSL_get_wbio) X(SSL_new) \
    X(SSL_read_ex) X(SSL_select_next_proto) X(SSL_set_accept_state) X(SSL_set_bio) \
    X(SSL_set_connect_state) X(SSL_set_fd) X(SSL_shutdown) X(SSL_use_PrivateKey) \
    X(SSL_use_certificate) X(SSL_write_ex) X(TLS_client_method) X(TLS_server_method) \
    X(X509V3_EXT_nconf_nid) X(X509V3_set_ctx) X(X509_EXTENSION_free) X(X509_NAME_add_entry_by_txt) \
    X(X509_NAME_cmp) X(X509_PUBKEY_set0_param) X(X509_STORE_CTX_get0_store) \
    X(X509_STORE_CTX_get0_untrusted) X(X509_STORE_add_cert) X(X509_VERIFY_PARAM_set1_host) \
    X(X509_VERIFY_PARAM_set1_ip_asc) X(X509_VERIFY_PARAM_set_hostflags) X(X509_add_ext) \
    X(X509_free) X(X509_get_X509_PUBKEY) X(X509_get_issuer_name) X(X509_get_serialNumber) \
    X(X509_get_subject_name) X(X509_getm_notAfter) X(X509_getm_notBefore) X(X509_gmtime_adj) \
    X(X509_new) X(X509_set_issuer_name) X(X509_set_pubkey) X(X509_set_version) X(X509_sign) \
    X(X509_verify_cert) X(X509_verify_cert_error_string) X(d2i_X509) X(d2i_X509_NAME) X(i2d_X509)
// clang-format on

extern struct openssl {
#define DECLARE(name) __typeof__(name) *(name);
    OPENSSL_FUNCTIONS(DECLARE)
#undef DECLARE
} openssl;

/* Before any thread is started. */
bool openssl_load(struct ctx *cx);

/* Why this thread's last call failed. */
const char *openssl_reason(void);

/* For own(). */
void free_certificate(void *certificate);

const char *base64_encode(struct ctx *cx, const void *bytes, size_t length);

/* NULL unless it is base64, of text without a NUL. */
const char *base64_decode(struct ctx *cx, const char *text);
