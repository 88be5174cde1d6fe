/* Maps the build's data file before any unit test or fuzzer runs. */
#include "base/data.h"

#include <err.h>
#include <stdlib.h>

__attribute__((constructor)) static void map_data(void)
{
    CTX(cx);
    const char *build = getenv("CAGE_TEST_BUILD");
    const char *path = format(&cx, "%s/libexec/cage-exec/data", build ? build : "build");
    if (!data_map(path))
        errx(EXIT_FAILURE, "cannot use %s", path);
}
