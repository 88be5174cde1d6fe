#include "launch/linux/network.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/plain.h"
#include "base/text.h"
#include "launch/linux/spawn.h"
#include "linux/ending.h"
#include "linux/helpers.h"
#include "linux/kernel.h"
#include "linux/namespaces.h"
#include "linux/proxy_setup.h"
#include "linux/roots.h"
#include "policy/requests.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* Listens on loopback: in the run's network if there is a namespace helper, else in the host's. A
 * `port` of 0 is replaced by the one that the kernel chose. */
static int listen_on(const struct ns_helper *namespaces, int family, uint16_t *port)
{
    const int on = 1;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6; /* its port is where v4's is */
    } address = {.v6 = {AF_INET6, htons(*port), 0, IN6ADDR_LOOPBACK_INIT, 0}};
    if (family == AF_INET)
        address.v4 = (struct sockaddr_in){AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t length = sizeof address;
    OWNED int fd = namespaces ? ns_helper_socket(namespaces, family)
                              : socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (*port && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0) ||
        bind(fd, &address.any, length) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &length) < 0)
        return -1;
    *port = ntohs(address.v4.sin_port);
    return fd_take(&fd);
}

static int listen_once_free(const struct ns_helper *namespaces, int family, uint16_t port)
{
    int fd, waited = 0;
    while ((fd = listen_on(namespaces, family, &port)) < 0 && errno == EADDRINUSE &&
           pause_for_ending_run(&waited))
        continue;
    return fd;
}

static bool has_listener(const struct proxy_setup *setup, uint16_t port)
{
    EACH (listener, setup->listeners)
        if (listener->port == port)
            return true;
    return false;
}

static bool open_relays(struct ctx *cx, struct proxy_setup *setup, enum listener_kind kind,
                        const ports *list, const struct ns_helper *namespaces)
{
    EACH (listed, *list) {
        uint16_t port = *listed;
        if (has_listener(setup, port))
            continue;
        int v4 = listen_once_free(namespaces, AF_INET, port);
        int v6 = v4 < 0 ? -1 : listen_once_free(namespaces, AF_INET6, port);
        if (v4 < 0 || (v6 < 0 && errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL))
            return fail_errno(cx, "cannot listen on port %u for net.%s%s", port,
                              kind == LISTENER_RUN_PORT ? "listen" : "host_ports",
                              errno == EMFILE ? " (each takes two of `ulimit -Hn`)" : "");
        PUSH(cx, setup->listeners, {kind, v4, port});
        if (v6 >= 0)
            PUSH(cx, setup->listeners, {kind, v6, port});
    }
    return true;
}

static bool open_all_relays(struct ctx *cx, struct proxy_setup *setup,
                            const struct ns_helper *namespaces)
{
    const struct policy *policy = setup->policy;
    return open_relays(cx, setup, LISTENER_HOST_PORT, &policy->net.host_ports, namespaces) &&
           open_relays(cx, setup, LISTENER_RUN_PORT, &policy->net.listen, NULL);
}

/* Leaves `policy` with the credentials that have a value. */
static void add_credentials(struct ctx *cx, const struct facts *facts, struct policy *policy,
                            struct proxy_setup *setup)
{
    credential_list all = policy->net.credentials;
    policy->net.credentials = (credential_list){0};
    EACH (placeholder, facts->placeholders)
        EACH (credential, all)
            if (streq(credential->env, placeholder->name)) {
                PUSH(cx, policy->net.credentials, *credential);
                PUSH(cx, setup->placeholders, placeholder->value);
            }
    if (policy_opens_any(policy))
        setup->ca_files = named_ca_files(cx);
}

static bool start(struct ctx *cx, struct launch *l, int landlock_abi, bool relays_ports)
{
    const struct facts *facts = &l->decided.facts;
    struct run *run = &l->run;
    struct policy policy = l->decided.approved.bound;
    struct proxy_setup setup = {&policy, .secrets = l->secrets.pipe, .landlock_abi = landlock_abi};
    if (!is_plain_launcher)
        add_credentials(cx, facts, &policy, &setup);
    int link[2];
    if (!is_plain_launcher && relays_ports && !open_all_relays(cx, &setup, &l->namespaces))
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0)
        return fail_errno(cx, "cannot make a channel to the proxy");
    run->proxy = link[0];
    setup.warden = link[1];

    descriptors passed = {0};
    PUSH(cx, passed, setup.warden);
    PUSH(cx, passed, setup.secrets);
    EACH (listener, setup.listeners)
        PUSH(cx, passed, listener->fd);
    struct helper_launch launch;
    if (!helper_prepare(cx, HELPER_PROXY, &passed, &launch))
        return false;
    /* With OpenSSL to load, the proxy itself is what the launch waits for. */
    launch.follows_namespaces = is_plain_launcher || !policy_opens_any(&policy);
    if (!(run->proxy_spawn = spawn_orphan(cx, &launch, 0)))
        return false;
    run->proxy_channel = helper_channel(&launch);
    struct flat message = flat_writer(cx);
    flat_proxy_setup(&message, &setup);
    fd_close(&setup.warden);
    EACH (listener, setup.listeners)
        fd_close(&listener->fd);
    return flat_send(run->proxy_channel, &message) || helper_failed(cx, HELPER_PROXY);
}

/* Each relayed port takes two descriptors. The command must inherit the limit unchanged. */
bool proxy_start(struct ctx *cx, struct launch *l, int landlock_abi, bool relays_ports)
{
    struct rlimit files = raise_limit(RLIMIT_NOFILE);
    bool started = start(cx, l, landlock_abi, relays_ports);
    fd_close(&l->secrets.pipe);
    if (setrlimit(RLIMIT_NOFILE, &files) < 0)
        return fail_errno(cx, "cannot restore the limit on open files");
    return started;
}

bool proxy_open_port(struct ctx *cx, struct run *run, const struct plan *plan)
{
    if (!plan->proxy || !policy_allows_hosts(plan->policy))
        return true;
    OWNED int fd = listen_on(NULL, AF_INET, &run->proxy_port);
    if (fd < 0)
        return fail_errno(cx, "cannot open the proxy's port on 127.0.0.1");
    if (!plan->own_network && (run->proxy_ports = shared_memory(sizeof(struct admitted_ports))) < 0)
        return fail_errno(cx, "cannot share memory with the proxy");
    bool admits = !plan->own_network;
    if (!fd_send(run->proxy, &admits, sizeof admits, fd))
        return helper_failed(cx, HELPER_PROXY);
    return !admits || fd_send(run->proxy, "", 1, run->proxy_ports) ||
           helper_failed(cx, HELPER_PROXY);
}

bool proxy_await_exec(struct ctx *cx, struct run *run)
{
    return (run->proxy_pid = spawn_finish(run->proxy_spawn)) >= 0 ||
           helper_failed(cx, HELPER_PROXY);
}

bool proxy_write_bundle(struct ctx *cx, struct run *run)
{
    OWNED int channel = fd_take(&run->proxy_channel);
    if (!await_helper(cx, HELPER_PROXY, channel))
        return false;
    struct proxy_trust trust;
    struct flat answer = flat_receive(cx, channel);
    flat_proxy_trust(&answer, &trust);
    if (!trust.authority || !trust.roots)
        return helper_failed(cx, HELPER_PROXY);
    const char *path = path_join(cx, run->plan->tls, BUNDLE_NAME);
    const char *text = concatenated(cx, trust.authority, trust.roots);
    OWNED int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    return (file >= 0 && fd_write_all(file, text, strlen(text))) ||
           fail_errno(cx, "cannot write %s", path);
}
