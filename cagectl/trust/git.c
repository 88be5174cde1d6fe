#include "cagectl/trust/git.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/store.h"
#include "plan/host.h"
#include "rules/homes.h"
#include "rules/rules.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_OUTPUT_BYTES = 256 << 20 };

static const char *const fixed_options[] = {
    "--no-pager", "--no-replace-objects",     "--no-optional-locks", "-c", "core.fsmonitor=false",
    "-c",         "core.hooksPath=/dev/null",
};

/* A partial clone fetches what it lacks, by a program that its settings choose. Older versions of
 * git know only the second variable, whose value must be no possible protocol or alias. */
static const char *const fixed_variables[] = {"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=/",
                                              "LC_ALL=C"};

/* They lead to the user's own settings, such as safe.directory and core.autocrlf. */
static const char *const passed_variables[] = {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL",
                                               "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"};

bool is_repository_top(struct ctx *cx, const char *folder)
{
    return host_view.look(path_join(cx, folder, ".git")).type != NODE_MISSING;
}

const char *repository_top(struct ctx *cx, const char *folder)
{
    for (; !is_repository_top(cx, folder); folder = path_parent(cx, folder))
        if (streq(folder, "/"))
            return NULL;
    return folder;
}

/* The outermost repository around the current folder, short of a home. */
static const char *project_of(struct ctx *cx, const struct facts *user, const char *top)
{
    const char *project = top;
    for (const char *above = top; !holds_a_home(cx, user, above); above = path_parent(cx, above))
        if (is_repository_top(cx, above))
            project = above;
    return project;
}

static bool passes_through(struct ctx *cx, const char *path, const char *project)
{
    for (; !streq(path, "/"); path = path_parent(cx, path))
        if (path_within(real_path(cx, &host_view, path), project))
            return true;
    return false;
}

static strings folders_to_search(struct ctx *cx, const char *project)
{
    strings folders = {0};
    const char *path = getenv("PATH");
    char *rest = format(cx, "%s:/usr/bin", path ? path : "");
    for (const char *entry; (entry = strsep(&rest, ":"));) {
        if (*entry != '/')
            continue;
        const char *folder = path_clean(cx, entry);
        if (!passes_through(cx, path_join(cx, folder, "git"), project))
            PUSH(cx, folders, folder);
    }
    return folders;
}

static const char *find_program(struct ctx *cx, const strings *folders)
{
    EACH (folder, *folders) {
        const char *program = real_path(cx, &host_view, path_join(cx, *folder, "git"));
        if (host_view.look(program).type == NODE_FILE && access(program, X_OK) == 0)
            return program;
    }
    return NULL;
}

static strings environment_for(struct ctx *cx, const char *top, const strings *folders)
{
    strings environment = {0};
    EACH_OF (variable, fixed_variables)
        PUSH(cx, environment, *variable);
    EACH_OF (name, passed_variables) {
        const char *value = getenv(*name);
        if (value)
            PUSH(cx, environment, format(cx, "%s=%s", *name, value));
    }
    PUSH(cx, environment, format(cx, "PATH=%s", joined(cx, folders, ":")));
    PUSH(cx, environment, format(cx, "GIT_CEILING_DIRECTORIES=%s", path_parent(cx, top)));
    PUSH(cx, environment, NULL);
    return environment;
}

static void stop_reader(void *object)
{
    struct git *git = object;
    if (!git->reader.stream)
        return;
    (void)fclose(git->reader.stream);
    git->reader.stream = NULL;
    kill(git->reader.pid, SIGKILL);
    waitpid(git->reader.pid, NULL, 0);
}

struct git *git_open(struct ctx *cx, const struct facts *user)
{
    struct git *git = alloc(cx, 1, sizeof *git);
    git->top = repository_top(cx, user->cwd);
    strings folders = folders_to_search(cx, project_of(cx, user, git->top));
    git->program = find_program(cx, &folders);
    if (!git->program) {
        set_error(cx, "git", "there is no git in PATH outside this project; install one");
        return NULL;
    }
    git->environment = environment_for(cx, git->top, &folders);
    return own(cx, git, stop_reader);
}

struct streams {
    int input, output, errors;
};

static bool start(struct ctx *cx, const struct git *git, const char *const *words,
                  const strings *more, struct streams streams, pid_t *pid)
{
    strings all = {0};
    PUSH(cx, all, git->program);
    PUSH(cx, all, "-C");
    PUSH(cx, all, git->top);
    EACH_OF (option, fixed_options)
        PUSH(cx, all, *option);
    for (; *words; words++)
        PUSH(cx, all, *words);
    for (size_t i = 0; more && i < more->n; i++)
        PUSH(cx, all, more->at[i]);
    PUSH(cx, all, NULL);

    const int fds[] = {streams.input, streams.output, streams.errors};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = 0;
    for (int i = 0; i < (int)COUNT(fds) && !error; i++)
        error = posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    if (!error)
        error = posix_spawn(pid, git->program, &actions, NULL, (char *const *)all.at,
                            (char *const *)git->environment.at);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return fail(cx, "git", "cannot start %s: %s", git->program, strerror(error));
    return true;
}

static bool read_pieces(struct ctx *cx, int fd, char end, strings *pieces)
{
    size_t size;
    char *at = lseek(fd, 0, SEEK_SET) < 0 ? NULL : fd_read_all(cx, fd, MOST_OUTPUT_BYTES, &size);
    if (!at)
        return fail_errno(cx, "cannot read git's output");
    const char *last = at + size;
    for (char *found; (found = memchr(at, end, (size_t)(last - at))); at = found + 1) {
        *found = '\0';
        PUSH(cx, *pieces, at);
    }
    return true;
}

bool git_run(struct ctx *cx, const struct git *git, const char *const *words, const strings *more,
             char end, strings *output)
{
    *output = (strings){0};
    OWNED int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    OWNED int printed = memfd_create("output", MFD_CLOEXEC);
    OWNED int errors = memfd_create("errors", MFD_CLOEXEC);
    if (nothing < 0 || printed < 0 || errors < 0)
        return fail_errno(cx, "cannot make git's standard streams");
    pid_t pid = 0;
    if (!start(cx, git, words, more, (struct streams){nothing, printed, errors}, &pid))
        return false;
    int status;
    if (waitpid(pid, &status, 0) < 0)
        return fail_errno(cx, "cannot wait for git");
    if (status == 0)
        return read_pieces(cx, printed, end, output);
    strings lines = {0};
    if (!read_pieces(cx, errors, '\n', &lines))
        return false;
    return fail(cx, "git", "git %s failed in %s: %s", *words, git->top, joined(cx, &lines, " "));
}

static bool start_reader(struct ctx *cx, struct git *git)
{
    int ends[2];
    OWNED int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nothing < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(cx, "cannot make git's standard streams");
    OWNED int ours = ends[0];
    OWNED int theirs = ends[1];
    if (!start(cx, git, WORDS("cat-file", "--batch"), NULL,
               (struct streams){theirs, theirs, nothing}, &git->reader.pid))
        return false;
    git->reader.stream = fdopen(ours, "r");
    if (!git->reader.stream)
        return fail_errno(cx, "cannot read git's output");
    fd_take(&ours);
    return true;
}

static struct git_object unread(const char *fault)
{
    return (struct git_object){.contents.fault = fault};
}

/* The answer is "ID TYPE SIZE", the bytes and a line end; or "NAME missing". Some versions of git
 * exit instead, so the next question starts another. */
struct git_object git_read(struct ctx *cx, struct git *git, const char *name)
{
    static const char missing[] = "the repository lacks it";
    if (!git->reader.stream && !start_reader(cx, git))
        return unread(cx->error.message);
    FILE *stream = git->reader.stream;
    const char *question = format(cx, "%s\n", name);
    char header[256];
    if (!fd_send(fileno(stream), question, strlen(question), -1) ||
        !fgets(header, sizeof header, stream)) {
        stop_reader(git);
        return unread(missing);
    }
    char *rest = substring(cx, header, strcspn(header, "\n"));
    struct git_object object = {0};
    object.id = strsep(&rest, " ");
    strsep(&rest, " ");
    long long size;
    if (!rest || !parse_number(rest, 0, LLONG_MAX, &size))
        return unread(missing);
    if (size > VERSION_MAX_BYTES) {
        stop_reader(git);
        return unread(
            format(cx, "it has %lld bytes, and the limit is %d", size, VERSION_MAX_BYTES));
    }
    object.contents.size = (size_t)size;
    char *bytes = reserve(cx, object.contents.size + 1, 1);
    if (fread(bytes, object.contents.size + 1, 1, stream) != 1) {
        stop_reader(git);
        return unread(missing);
    }
    bytes[size] = '\0';
    object.contents.bytes = bytes;
    return object;
}
