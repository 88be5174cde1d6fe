#include "cage-proxy/resolver.h"

#include "base/fd.h"
#include "linux/filters.h"
#include "linux/privileges.h"
#include "linux/rulesets.h"
#include "net/dial.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static const char *const readable[] = {"/etc/hosts",
                                       "/etc/resolv.conf",
                                       "/etc/nsswitch.conf",
                                       "/etc/host.conf",
                                       "/etc/gai.conf",
                                       "/etc/services",
                                       "/etc/ld.so.cache",
                                       "/usr",
                                       "/lib",
                                       "/lib64",
                                       "/nix/store",
                                       "/run/systemd/resolve",
                                       NULL};

static int starter = -1; /* the channel to it */

static bool confine(struct ctx *cx, int landlock_abi)
{
    return restrict_to_reading(cx, landlock_abi, readable) && drop_privileges(cx, 0) &&
           filter_install(cx, filter_for_helper(cx, FOR_PROXY), NULL);
}

static _Noreturn void answer_lookup(struct ctx *cx, int landlock_abi, int asker)
{
    char name[NI_MAXHOST];
    if (confine(cx, landlock_abi) && fd_receive(asker, name, sizeof name, NULL)) {
        name[sizeof name - 1] = '\0';
        struct addresses found = look_up_here(name);
        fd_send(asker, &found, sizeof found, -1);
    }
    _exit(0);
}

static _Noreturn void become_starter(struct ctx *cx, int landlock_abi, int channel)
{
    enum { CHANNEL = STDERR_FILENO + 1 };
    static const char *const everything[] = {"/", NULL};
    prctl(PR_SET_NAME, "cage-resolver");
    if (dup2(channel, CHANNEL) < 0 || close_range(CHANNEL + 1, ~0U, 0) < 0 ||
        signal(SIGCHLD, SIG_IGN) == SIG_ERR)
        _exit(EXIT_REFUSED);
    if (!restrict_to_reading(cx, landlock_abi, everything) || !drop_privileges(cx, 0))
        _exit(EXIT_REFUSED);
    for (;;) {
        char word;
        OWNED int asker = -1;
        if (!fd_receive(CHANNEL, &word, 1, &asker))
            _exit(0);
        if (fork() == 0) {
            close(CHANNEL);
            answer_lookup(cx, landlock_abi, asker);
        }
    }
}

static bool has_lost_a_file(void)
{
    for (const char *const *path = readable; *path; path++) {
        OWNED int fd = open(*path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 && errno == EACCES)
            return true;
    }
    return false;
}

static struct addresses look_up_anew(const char *name)
{
    const struct addresses failure = {.error = EAI_AGAIN};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return failure;
    OWNED int ours = ends[0];
    fd_send(starter, "", 1, ends[1]);
    close(ends[1]);

    char question[NI_MAXHOST] = "";
    (void)snprintf(question, sizeof question, "%s", name);
    struct addresses found;
    if (!fd_send(ours, question, sizeof question, -1) ||
        !fd_receive(ours, &found, sizeof found, NULL) || found.n > COUNT(found.at))
        return failure;
    return found;
}

static struct addresses look_up_by_current_files(const char *name)
{
    return has_lost_a_file() ? look_up_anew(name) : look_up_here(name);
}

bool confine_to_lookups(struct ctx *cx, int landlock_abi)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (pid < 0)
        return fail_errno(cx, "cannot start the process that follows the resolver's files");
    if (pid == 0)
        become_starter(cx, landlock_abi, ends[1]);
    close(ends[1]);
    starter = ends[0];
    look_up = look_up_by_current_files;
    return confine(cx, landlock_abi);
}
