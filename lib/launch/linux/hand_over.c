#include "base/fd.h"
#include "base/plain.h"
#include "base/text.h"
#include "launch/helper.h"
#include "launch/linux/state.h"
#include "linux/tag.h"

#include <sys/mman.h>
#include <unistd.h>

bool launch_needs_hand_over(const struct options *options)
{
    if (inside_a_run())
        return true;
    if (!is_plain_launcher)
        return false;
    /* Now, as a policy's descriptor is closed by the time that the command line's layer is read. */
    const cJSON *net = cJSON_GetObjectItemCaseSensitive(options->layer, "net");
    static const char *const keys[] = {"credentials", "host_ports", "listen"};
    EACH_OF (key, keys)
        if (cJSON_GetObjectItemCaseSensitive(net, *key))
            return true;
    return wants_approval(options) || options->violations;
}

void launch_hand_over(struct ctx *cx, char **argv)
{
    argv[0] = (char *)own_program(cx);
    if (load_data(cx)) {
        const char *path = helper_path(cx, HELPER_LAUNCH);
        execve(path, argv, environ);
        set_system_error(cx, "cannot run %s, which is installed with this program", path);
    }
    if (inside_a_run())
        set_error(cx, "nested",
                  "this cage withholds the helpers that a cage inside it needs; give it --exec on "
                  "the prefix where they are installed");
}

/* A pipe cannot be read twice, so a copy of its text takes its place. */
static bool put_back(struct ctx *cx, struct launch *l, const struct source *source)
{
    int given = l->options->policy_fd;
    size_t length = strlen(source->text);
    if (source->file)
        return given < 0 || lseek(given, -(off_t)length, SEEK_CUR) >= 0;
    OWNED int copy = memfd_create("policy", 0);
    if (copy < 0 || pwrite(copy, source->text, length, 0) != (ssize_t)length)
        return false;
    if (given >= 0)
        return dup2(copy, given) >= 0;
    for (char **word = l->argv; *word; word++)
        if (*word == l->options->policy_file)
            *word = format(cx, "/proc/self/fd/%d", fd_take(&copy));
    return true;
}

void launch_hand_over_policy(struct ctx *cx, struct launch *l, const struct source *source)
{
    if (source->text && !put_back(cx, l, source))
        set_system_error(cx, "cannot pass the policy on");
    else
        launch_hand_over(cx, l->argv);
}
