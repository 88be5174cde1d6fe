/* cage-proxy: hears its setup from the launcher, confines itself, and serves. */
#include "cage-proxy/proxy.h"
#include "cage-proxy/resolver.h"
#include "linux/helpers.h"

#include <unistd.h>

static bool confine_self(struct ctx *cx, int landlock_abi)
{
    if (chdir("/") < 0)
        return fail_errno(cx, "cannot leave the working directory");
    return confine_to_lookups(cx, landlock_abi);
}

static bool map_admitted(struct ctx *cx, int fd, struct admitted_ports **admitted)
{
    return fd < 0 || (*admitted = map_shared(fd, sizeof **admitted)) ||
           fail_errno(cx, "cannot share memory with the warden");
}

int main(int argc, char **argv)
{
    (void)argc;
    CTX(cx);
    int channel = helper_begin(&cx, argv);
    struct proxy_setup setup = {0};
    struct flat message = flat_receive(&cx, channel);
    flat_proxy_setup(&message, &setup);
    if (message.broken)
        return EXIT_REFUSED;
    struct admitted_ports *admitted = NULL;
    bool ready =
        map_admitted(&cx, setup.admitted, &admitted) && confine_self(&cx, setup.landlock_abi);
    if (helper_report(&cx, channel, ready) && ready && close(channel) == 0)
        proxy_serve(&setup, admitted);
    return EXIT_REFUSED;
}
