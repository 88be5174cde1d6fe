/* SHA-256, by FIPS 180-4. A static libmd would bring SHA-384 and SHA-512 into each launcher too. */
#pragma once

#include "base/ctx.h"

#include <stdint.h>

enum { SHA256_BLOCK = 64 };

struct sha256 {
    uint32_t state[8];
    uint64_t length;
    uint8_t block[SHA256_BLOCK];
};

void sha256_begin(struct sha256 *hash);
void sha256_add(struct sha256 *hash, const void *bytes, size_t size);

/* "sha256:" and 64 hexadecimal digits. */
const char *sha256_end(struct ctx *cx, struct sha256 *hash);
