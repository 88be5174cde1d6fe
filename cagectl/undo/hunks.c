#include "cagectl/undo/hunks.h"

#include "base/fd.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not found through PATH, which may lead into a tree that the run could write. */
#ifndef DIFF_PROGRAM
#define DIFF_PROGRAM "/usr/bin/diff"
#endif

enum { DIFF_SAME, DIFF_DIFFERENT };

/* It stays open across execve. */
static int memory_file(struct contents contents)
{
    OWNED int fd = memfd_create("contents", 0);
    return fd >= 0 && fd_write_all(fd, contents.bytes, contents.size) ? fd_take(&fd) : -1;
}

static char *path_of(struct ctx *cx, int fd)
{
    return format(cx, "/proc/self/fd/%d", fd);
}

static pid_t spawn_diff(struct ctx *cx, int old, int new, int output)
{
    char *arguments[] = {"diff", "-a", "-u", path_of(cx, old), path_of(cx, new), NULL};
    char *environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t pid = 0;
    int error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn(&pid, DIFF_PROGRAM, &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    if (!error)
        return pid;
    set_error(cx, "system", "showing a difference needs " DIFF_PROGRAM ": %s", strerror(error));
    return 0;
}

/* diff gets copies, so that it compares exactly the bytes that were found to be text. */
static struct comparison start_diff(struct ctx *cx, struct contents old, struct contents new)
{
    OWNED int old_fd = memory_file(old);
    OWNED int new_fd = memory_file(new);
    int output = fd_own(cx, memfd_create("hunks", MFD_CLOEXEC));
    if (old_fd < 0 || new_fd < 0 || output < 0) {
        set_system_error(cx, "cannot make a file in memory");
        return (struct comparison){0};
    }
    return (struct comparison){.diff = spawn_diff(cx, old_fd, new_fd, output), .output = output};
}

static bool await_diff(struct ctx *cx, pid_t diff)
{
    int status;
    if (waitpid(diff, &status, 0) < 0)
        return fail_errno(cx, "cannot wait for " DIFF_PROGRAM);
    if (!WIFEXITED(status) || WEXITSTATUS(status) > DIFF_DIFFERENT)
        return fail(cx, "system", DIFF_PROGRAM " failed");
    return true;
}

/* A run can add or remove thousands of files, and their one hunk needs no process. */
static const char *whole_hunk(struct ctx *cx, struct contents contents, bool is_added)
{
    char *body = alloc(cx, contents.size + 1, 2), *end = body;
    size_t lines = 0;
    for (size_t at = 0; at < contents.size; at++) {
        if (at == 0 || contents.bytes[at - 1] == '\n') {
            *end++ = is_added ? '+' : '-';
            lines++;
        }
        *end++ = contents.bytes[at];
    }
    const char *ending = end[-1] == '\n' ? "" : "\n\\ No newline at end of file\n";
    if (is_added)
        return format(cx, "@@ -0,0 +1,%zu @@\n%s%s", lines, body, ending);
    return format(cx, "@@ -1,%zu +0,0 @@\n%s%s", lines, body, ending);
}

struct comparison hunks_begin(struct ctx *cx, struct contents old, struct contents new)
{
    if (old.size && new.size)
        return start_diff(cx, old, new);
    if (old.size)
        return (struct comparison){.hunks = whole_hunk(cx, old, false)};
    return (struct comparison){.hunks = new.size ? whole_hunk(cx, new, true) : ""};
}

const char *hunks_finish(struct ctx *cx, struct comparison comparison)
{
    if (!comparison.diff)
        return comparison.hunks;
    if (!await_diff(cx, comparison.diff))
        return NULL;
    const char *text = file_read_all(cx, AT_FDCWD, path_of(cx, comparison.output), SIZE_MAX);
    if (!text) {
        set_system_error(cx, "cannot read the output of " DIFF_PROGRAM);
        return NULL;
    }
    const char *first = strstr(text, "\n@@ ");
    return first ? first + 1 : "";
}

const char *hunks_of(struct ctx *cx, struct contents old, struct contents new)
{
    return hunks_finish(cx, hunks_begin(cx, old, new));
}

bool is_binary(struct contents contents)
{
    return memchr(contents.bytes, '\0', contents.size) != NULL;
}
