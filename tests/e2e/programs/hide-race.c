/* hide-race path ROUNDS GOOD BAD     reads a file while another thread rewrites the path argument
 * hide-race link ROUNDS LINK OTHER   reads LINK while another thread exchanges it with OTHER
 * hide-race exec ROUNDS GOOD BAD     executes a program while another thread rewrites the path
 * hide-race replace 0 FILE SPARE     replaces FILE by new ones that hold "S", until it is killed
 * Prints how many rounds met the good file, how many were refused, and how many met another.
 * The good file starts with "g", and the good program exits with 0. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_MICROSECONDS = 100, NOT_EXECUTED = 126 };
enum outcome { GOOD, REFUSED, OTHER, OUTCOMES };

static const char *names[2];
static char *path;

static void *rewrite(void *unused)
{
    volatile char *shared = path;
    for (size_t turn = 0, length = strlen(path);; turn++)
        for (size_t i = 0; i < length; i++)
            shared[i] = names[turn / 64 % 2][i];
    return unused;
}

static void *exchange(void *unused)
{
    (void)unused;
    while (renameat2(AT_FDCWD, names[0], AT_FDCWD, names[1], RENAME_EXCHANGE) == 0)
        usleep(PAUSE_MICROSECONDS);
    err(2, "cannot exchange");
}

static _Noreturn void replace(void)
{
    for (;; usleep(PAUSE_MICROSECONDS)) {
        int fd = open(names[1], O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (fd < 0 || write(fd, "S", 1) < 0 || close(fd) < 0 || rename(names[1], names[0]) < 0)
            err(2, "cannot replace");
    }
}

static void start(void *(*body)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL))
        errx(2, "cannot start a thread");
}

static int open_again(void)
{
    char link[32];
    int handle = open(path, O_PATH);
    if (handle < 0)
        return -1;
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    int fd = open(link, O_RDONLY);
    close(handle);
    return fd;
}

static enum outcome read_once(long round)
{
    static const int flags[] = {O_RDONLY, O_RDWR, O_RDONLY | O_NONBLOCK};
    int fd = round % 4 == 3 ? open_again() : open(path, flags[round % 4]);
    if (fd < 0)
        return REFUSED;
    char first = '\0';
    ssize_t got = read(fd, &first, 1);
    close(fd);
    return got == 1 && first == 'g' ? GOOD : OTHER;
}

static enum outcome execute_once(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        start(rewrite);
        usleep(PAUSE_MICROSECONDS);
        execl(path, "program", NULL);
        _exit(NOT_EXECUTED);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(2, "cannot run a child");
    if (WIFSIGNALED(status) || WEXITSTATUS(status) == NOT_EXECUTED)
        return REFUSED;
    return WEXITSTATUS(status) ? OTHER : GOOD;
}

int main(int argc, char **argv)
{
    if (argc != 5 || strlen(argv[3]) != strlen(argv[4]))
        errx(2, "usage: hide-race path|link|exec|replace ROUNDS NAME NAME, of one length");
    const char *kind = argv[1];
    names[0] = argv[3];
    names[1] = argv[4];
    if (!(path = strdup(names[0])))
        err(2, "cannot copy a name");
    if (strcmp(kind, "replace") == 0)
        replace();
    bool executes = strcmp(kind, "exec") == 0;
    if (!executes)
        start(strcmp(kind, "path") == 0 ? rewrite : exchange);
    long counts[OUTCOMES] = {0}, rounds = strtol(argv[2], NULL, 10);
    for (long round = 0; round < rounds; round++)
        counts[executes ? execute_once() : read_once(round)]++;
    printf("%ld %ld %ld\n", counts[GOOD], counts[REFUSED], counts[OTHER]);
    exit(0);
}
