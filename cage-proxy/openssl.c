#include "cage-proxy/openssl.h"

#include <dlfcn.h>
#include <string.h>

#define LIBRARY "libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)

struct openssl openssl;

static const struct function {
    const char *name;
    void *pointer;
} functions[] = {
#define ENTRY(name) {#name, &openssl.name},
    OPENSSL_FUNCTIONS(ENTRY)
#undef ENTRY
};

static bool find_functions(void *library)
{
    EACH_OF (function, functions) {
        void *address = dlsym(library, function->name);
        if (!address)
            return false;
        memcpy(function->pointer, &address, sizeof address);
    }
    return true;
}

/* Threads may still be serving when the proxy exits, so OpenSSL must not clean up then. A launch
 * uses no cipher, and setting them all up is slow. So we leave out their table of legacy names,
 * which TLS does not need, and choose the random generator of SP 800-90A that is built on a hash.
 */
static bool start_library(void)
{
    uint64_t options =
        OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_ADD_ALL_CIPHERS;
    return openssl.OPENSSL_init_crypto(options, NULL) &&
           openssl.RAND_set_DRBG_type(NULL, "HASH-DRBG", NULL, NULL, "SHA256");
}

bool openssl_load(struct ctx *cx)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library || !find_functions(library))
        return fail(cx, "system", "cannot load OpenSSL (%s); install it", dlerror());
    return start_library() || fail(cx, "system", "cannot start OpenSSL");
}

const char *openssl_reason(void)
{
    const char *reason = openssl.ERR_reason_error_string(openssl.ERR_peek_error());
    return reason ? reason : "the connection ended or was too slow";
}

void free_certificate(void *certificate)
{
    openssl.X509_free(certificate);
}

const char *base64_encode(struct ctx *cx, const void *bytes, size_t length)
{
    char *text = alloc(cx, length / 3 + 2, 4);
    openssl.EVP_EncodeBlock((unsigned char *)text, bytes, (int)length);
    return text;
}

const char *base64_decode(struct ctx *cx, const char *text)
{
    size_t length = strlen(text);
    char *plain = alloc(cx, length + 1, 1);
    if (openssl.EVP_DecodeBlock((unsigned char *)plain, (const unsigned char *)text, (int)length) <
        0)
        return NULL;
    return strcmp(base64_encode(cx, plain, strlen(plain)), text) == 0 ? plain : NULL;
}
