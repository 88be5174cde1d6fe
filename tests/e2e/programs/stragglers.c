/* stragglers
 * Starts children that ignore SIGTERM and are hard to find, prints "ready", and waits for the end
 * of its input. All hold its output open, and give up by themselves after a while. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30 };
enum kind { PLAIN, OWN_SESSION, ORPHAN, HOPPER, KINDS };

static _Noreturn void straggle(enum kind kind, int ready)
{
    if (signal(SIGTERM, SIG_IGN) == SIG_ERR || (kind != PLAIN && setsid() < 0))
        err(2, "cannot hide");
    if (kind == ORPHAN && fork() > 0)
        _exit(0);
    close(ready);
    for (time_t end = time(NULL) + PATIENCE_SECONDS; time(NULL) < end;)
        if (kind != HOPPER)
            sleep(1);
        else if (fork() > 0)
            _exit(0);
    _exit(0);
}

int main(void)
{
    int ready[2];
    char byte;
    if (pipe(ready) < 0)
        err(2, "pipe");
    for (enum kind kind = PLAIN; kind < KINDS; kind++) {
        pid_t child = fork();
        if (child < 0)
            err(2, "fork");
        if (child == 0)
            straggle(kind, ready[1]);
    }
    close(ready[1]);
    if (read(ready[0], &byte, 1) != 0 || puts("ready") < 0 || fflush(stdout))
        err(2, "cannot report");
    return read(STDIN_FILENO, &byte, 1) < 0;
}
