/* canary CALL [ARGUMENT...] , CALL [ARGUMENT...] , ...
 * Makes raw system calls and prints the errno of each, 0 for success. An argument's first letter
 * is its type: i an integer, s a string, x bytes in hex, r the value of an earlier call. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_CALLS = 1024, MAX_ARGUMENTS = 6, PAGE = 4096 };

static long page_of(const char *hex)
{
    unsigned char *page =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t length = strlen(hex) / 2;
    if (page == MAP_FAILED || length > PAGE)
        errx(2, "no room for %zu bytes", length);
    for (size_t i = 0; i < length; i++)
        page[i] = (unsigned char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return (long)page;
}

static long argument(const char *word, const long *results)
{
    switch (word[0]) {
    case 'i':
        return strtol(word + 1, NULL, 10);
    case 's':
        return (long)(word + 1);
    case 'x':
        return page_of(word + 1);
    case 'r':
        return results[strtoul(word + 1, NULL, 10) % MAX_CALLS];
    default:
        errx(2, "%s: unknown type", word);
    }
}

static long call(const char *name, const long *a)
{
#ifdef __x86_64__
    if (strcmp(name, "i386-getpid") == 0) {
        long result = 20;
        __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
        errno = (int)-result;
        return result < 0 ? -1 : result;
    }
#endif
    long number = isdigit(name[0]) ? strtol(name, NULL, 10) : seccomp_syscall_resolve_name(name);
    if (number < 0)
        errx(2, "%s: no such call", name);
    long result = syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result == 0 && (number == SYS_clone || number == SYS_clone3))
        _exit(0);
    return result;
}

int main(int argc, char **argv)
{
    long results[MAX_CALLS] = {0};
    for (int i = 1, made = 0; i < argc && made < MAX_CALLS; i++, made++) {
        const char *name = argv[i++];
        long arguments[MAX_ARGUMENTS] = {0};
        for (int n = 0; i < argc && n < MAX_ARGUMENTS && strcmp(argv[i], ",") != 0; i++)
            arguments[n++] = argument(argv[i], results);
        results[made] = call(name, arguments);
        printf("%d\n", results[made] == -1 ? errno : 0);
    }
    return 0;
}
