#include "launch/posix.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

bool may_lead_session(struct ctx *cx)
{
    return getsid(0) == getpid() || getpgrp() != getpid() ||
           fail(cx, "usage",
                "this process leads a process group, as a command typed at a prompt does, and a "
                "new session would break the shell's job control; use cage-exec, or cage-run --pty "
                "for a terminal of its own");
}

bool lead_session(struct ctx *cx)
{
    if (getsid(0) != getpid() && setsid() < 0)
        return fail_errno(cx, "cannot start a session");
    /* EPERM: the terminal is another session's, or we have one already. */
    return !isatty(STDIN_FILENO) || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0 || errno == EPERM ||
           fail_errno(cx, "cannot take standard input as the controlling terminal");
}
