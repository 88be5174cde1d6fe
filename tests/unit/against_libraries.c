/* What the launchers do themselves to stay small must agree with libmd and libbsd. */
#include "base/sha256.h"
#include "base/text.h"

#define LIBBSD_NETBSD_VIS 1
#include <bsd/vis.h>
#include <criterion/criterion.h>
#include <sha2.h>

Test(against_libraries, sha256_of_each_length_in_two_parts)
{
    CTX(cx);
    uint8_t bytes[5 * SHA256_BLOCK];
    for (size_t size = 0; size < sizeof bytes; size++) {
        bytes[size] = (uint8_t)(size * 167 + 13);
        struct sha256 hash;
        sha256_begin(&hash);
        sha256_add(&hash, bytes, size / 3);
        sha256_add(&hash, bytes + size / 3, size - size / 3);
        char wanted[SHA256_DIGEST_STRING_LENGTH];
        cr_assert_str_eq(after(sha256_end(&cx, &hash), "sha256:"), SHA256Data(bytes, size, wanted));
    }
}

Test(against_libraries, escapes_of_each_byte)
{
    CTX(cx);
    const int flags = VIS_OCTAL | VIS_TAB | VIS_NL;
    for (int byte = 1; byte <= UINT8_MAX; byte++) {
        char bytes[] = {(char)byte, '1', '\0'}, wanted[sizeof "\\ooo1"];
        strsvis(wanted, bytes, flags | VIS_NOSLASH, "");
        cr_assert_str_eq(printable(&cx, bytes), wanted);
        strsvis(wanted, bytes, flags, "");
        cr_assert_str_eq(reversible(&cx, bytes), wanted);
    }
}
