/* timer ROUNDS COMMAND [ARG...] ::: COMMAND [ARG...] ::: ...
 * Runs the commands in turn, round after round, so that a busy moment slows them all alike.
 * Prints each one's median time from spawn to exit, in milliseconds. */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_COMMANDS = 16, MAX_ROUNDS = 10000 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static double time_once(char **command, const posix_spawn_file_actions_t *actions)
{
    pid_t pid;
    int status;
    double start = now();
    int error = posix_spawn(&pid, command[0], actions, NULL, command, environ);
    if (error)
        errx(1, "%s: %s", command[0], strerror(error));
    if (waitpid(pid, &status, 0) != pid || status != 0)
        errx(1, "%s failed", command[0]);
    return now() - start;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    size_t rounds = argc > 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (rounds == 0 || rounds > MAX_ROUNDS)
        errx(2, "usage: timer ROUNDS COMMAND [ARG...] [::: COMMAND [ARG...]]...");
    char **commands[MAX_COMMANDS] = {argv + 2};
    size_t count = 1;
    for (int i = 3; i < argc - 1; i++)
        if (strcmp(argv[i], ":::") == 0) {
            if (count == MAX_COMMANDS)
                errx(2, "more than %d commands", MAX_COMMANDS);
            argv[i++] = NULL;
            commands[count++] = argv + i;
        }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    double *times = calloc(count * rounds, sizeof *times);
    if (!times)
        err(1, "calloc");
    for (size_t i = 0; i < count; i++)
        time_once(commands[i], &actions);
    /* The order is shuffled, because a command pays for the clean-up of the one before it. */
    for (size_t round = 0; round < rounds; round++) {
        size_t order[MAX_COMMANDS] = {0};
        for (size_t i = 0; i < count; i++) {
            size_t other = (size_t)random() % (i + 1);
            order[i] = order[other];
            order[other] = i;
        }
        for (size_t i = 0; i < count; i++)
            times[order[i] * rounds + round] = time_once(commands[order[i]], &actions);
    }
    for (size_t i = 0; i < count; i++) {
        double *own = times + i * rounds;
        qsort(own, rounds, sizeof *own, ascending);
        printf("%f\n", (own[(rounds - 1) / 2] + own[rounds / 2]) / 2);
    }
    free(times);
    return 0;
}
