#include "base/text.h"
#include "connect.h"

#include <err.h>

int main(int argc, char **argv)
{
    CTX(cx);
    if (argc != 4 || !streq(argv[1], "connect"))
        errx(2, "usage: cagectl connect HOST PORT");
    int status = cagectl_connect(&cx, argv[2], argv[3]);
    if (status)
        warnx("%s", printable(&cx, cx.error.message));
    return status;
}
