/* interrupted CALLS
 * Makes and removes a folder under a 1 kHz timer without SA_RESTART. Prints the share of calls that
 * failed with EINTR, in percent, and how many of those had been performed all the same. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

static void tick(int signal)
{
    (void)signal;
}

int main(int argc, char **argv)
{
    long calls = argc == 2 ? strtol(argv[1], NULL, 10) : 0, interrupted = 0, twice = 0;
    if (calls <= 0)
        errx(2, "usage: interrupted CALLS");
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL) < 0 ||
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) < 0)
        err(1, "timer");
    for (long done = 0; done < calls;) {
        if ((done % 2 ? rmdir("folder") : mkdir("folder", S_IRWXU)) < 0) {
            if (errno == EINTR) {
                interrupted++;
                continue;
            }
            if (errno != EEXIST && errno != ENOENT)
                err(1, "folder");
            twice++;
        }
        done++;
    }
    printf("%.3f %ld\n", 100.0 * (double)interrupted / (double)(calls + interrupted), twice);
    return 0;
}
