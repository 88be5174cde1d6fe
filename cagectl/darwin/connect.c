#include "../connect.h"

int cagectl_connect(struct ctx *cx, const char *host, const char *port)
{
    set_error(cx, "no-proxy", "a run on macOS has no proxy; connect to %s port %s directly", host,
              port);
    return 1;
}
