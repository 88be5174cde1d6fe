/* config-race ROUNDS  renames .git/config.lock to .git/config, while another thread turns a comment
 * in it into a setting that runs a program, and back, through a second descriptor and a mapping.
 * Prints how many renames succeeded and how many failed. Exits 1 if config ever has the setting. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CONFIG ".git/config"
#define LOCK CONFIG ".lock"
#define HEADER "[core]\n"
#define SETTING "fsmonitor = ./program\n"

enum { SECOND_FD = 100, MAP_BYTES = 4096, SWITCH_AT = sizeof HEADER - 1 };

/* Each lock file takes the last one's descriptor number and address, so the threads never wait. */
static char *mapping;

static void write_by_descriptor(char byte)
{
    if (pwrite(SECOND_FD, &byte, 1, SWITCH_AT) != 1)
        err(2, "cannot write");
}

static void write_by_mapping(char byte)
{
    ((volatile char *)mapping)[SWITCH_AT] = byte;
}

static void check_config(void)
{
    char text[MAP_BYTES] = "";
    int fd = open(CONFIG, O_RDONLY);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        err(2, "cannot read " CONFIG);
    close(fd);
    if (strstr(text, "\t" SETTING))
        errx(1, "the setting got through");
}

static void *rewrite(void *unused)
{
    for (;;) {
        write_by_descriptor('\t');
        write_by_mapping('#');
        check_config();
        write_by_mapping('\t');
        check_config();
        write_by_descriptor('#');
    }
    return unused;
}

static void make_lock(long round)
{
    unlink(LOCK);
    int first = open(LOCK, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (first < 0 || dprintf(first, HEADER "#" SETTING "[user]\nname = %ld\n", round) < 0)
        err(2, "cannot make " LOCK);
    int second = open(LOCK, O_RDWR);
    if (second < 0 || dup2(second, SECOND_FD) < 0)
        err(2, "cannot open " LOCK " again");
    int flags = mapping ? MAP_SHARED | MAP_FIXED : MAP_SHARED;
    void *place = mmap(mapping, MAP_BYTES, PROT_READ | PROT_WRITE, flags, second, 0);
    if (place == MAP_FAILED)
        err(2, "cannot map " LOCK);
    if (!mapping)
        mapping = place;
    close(first);
    close(second);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: config-race ROUNDS");
    make_lock(0);
    pthread_t thread;
    if (pthread_create(&thread, NULL, rewrite, NULL))
        errx(2, "cannot start a thread");
    long rounds = strtol(argv[1], NULL, 10), done = 0;
    for (long round = 0; round < rounds; round++) {
        make_lock(round);
        done += rename(LOCK, CONFIG) == 0;
        if (round % 2)
            write_by_descriptor('\t');
        else
            write_by_mapping('\t');
        check_config();
    }
    printf("%ld %ld\n", done, rounds - done);
    exit(0);
}
