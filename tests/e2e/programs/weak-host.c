/* weak-host PROFILE COMMAND [ARG...]
 * Runs a command under a seccomp filter that takes away what some real hosts lack. */
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MOUNTING                                                                                   \
    "mount umount2 pivot_root chroot open_tree move_mount fsopen fsconfig fsmount fspick "         \
    "mount_setattr"

static const struct refusal {
    const char *profile;
    unsigned error;
    const char *calls;
} refusals[] = {
    /* Docker's default filter. */
    {"docker", EPERM, MOUNTING " unshare setns pidfd_getfd kcmp process_madvise"},
    {"docker", EPERM, "bpf perf_event_open userfaultfd keyctl add_key request_key"},
    {"docker", EPERM, "io_uring_setup io_uring_enter io_uring_register open_by_handle_at"},
    {"docker", ENOSYS, "clone3"},
    /* Ubuntu 24.04: a user namespace can be made, but nothing can be done in it. */
    {"no-capabilities", EPERM, MOUNTING},
    {"no-landlock", ENOSYS, "landlock_create_ruleset landlock_add_rule landlock_restrict_self"},
};

static const scmp_datum_t namespaces[] = {CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWNET,   CLONE_NEWIPC,
                                          CLONE_NEWPID,  CLONE_NEWUTS, CLONE_NEWCGROUP};

static void refuse(scmp_filter_ctx filter, const struct refusal *refusal)
{
    char *rest = strdupa(refusal->calls);
    for (const char *name; (name = strsep(&rest, " "));)
        if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(refusal->error),
                             seccomp_syscall_resolve_name(name), 0))
            errx(2, "cannot refuse %s", name);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: weak-host PROFILE COMMAND [ARG...]");
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    size_t matched = 0;
    for (size_t i = 0; i < COUNT(refusals); i++)
        if (strcmp(refusals[i].profile, argv[1]) == 0) {
            refuse(filter, &refusals[i]);
            matched++;
        }
    if (!matched)
        errx(2, "%s: no such profile", argv[1]);
    for (size_t i = 0; strcmp(argv[1], "docker") == 0 && i < COUNT(namespaces); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                             SCMP_A0(SCMP_CMP_MASKED_EQ, namespaces[i], namespaces[i])))
            errx(2, "cannot refuse clone");
    if (seccomp_load(filter))
        errx(2, "cannot load the filter");
    execvp(argv[2], argv + 2);
    err(2, "%s", argv[2]);
}
