#include "launch/posix.h"

#include <unistd.h>

bool check_identity(struct ctx *cx)
{
    return (getuid() == geteuid() && getgid() == getegid()) ||
           fail(cx, "system", "real and effective ids differ; do not install us setuid");
}

bool hold_signals(struct ctx *cx, sigset_t *mask)
{
    sigset_t all;
    sigfillset(&all);
    return sigprocmask(SIG_SETMASK, &all, mask) == 0 || fail_errno(cx, "cannot block signals");
}

bool release_signals(struct ctx *cx, const sigset_t *mask)
{
    return sigprocmask(SIG_SETMASK, mask, NULL) == 0 ||
           fail_errno(cx, "cannot restore the signal mask");
}

bool enter_folder(struct ctx *cx, const char *cwd)
{
    return chdir(cwd) == 0 ||
           fail_errno(cx, "cannot start in %s (--chdir names another folder)", cwd);
}
