#include "linux/kernel.h"
#include "linux/linux.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

char **copy_arguments(struct ctx *cx, char **argv, struct title *title)
{
    size_t count = 0;
    while (argv[count])
        count++;
    char **copy = alloc(cx, count + 2, sizeof *copy);
    *title = (struct title){argv[0], 0};
    for (size_t i = 0; i < count; i++) {
        copy[i] = substring(cx, argv[i], strlen(argv[i]));
        title->room += strlen(argv[i]) + 1; /* the kernel lays them end to end */
    }
    return copy;
}

void retitle(struct title title, const char *name)
{
    prctl(PR_SET_NAME, name);
    if (title.room)
        (void)snprintf(memset(title.at, 0, title.room), title.room, "%s", name);
}

pid_t fork_orphan(void)
{
    pid_t starter = fork_quietly(0, NULL);
    if (starter == 0 && fork() != 0)
        _exit(0);
    return starter;
}

bool become_helper(struct ctx *cx, struct title title, const char *name, descriptors keep)
{
    struct rlimit files;
    if ((getsid(0) != getpid() && setsid() < 0) || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return fail_errno(cx, "cannot leave the command's session");
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    retitle(title, name);
    return close_all_but(cx, keep);
}
