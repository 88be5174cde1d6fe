#include "launch/state_folder.h"

#include "base/path.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *state_folder_in(struct ctx *cx, const char *home)
{
    return home ? path_join(cx, home, ".local/state/cage-exec") : NULL;
}

const char *state_folder(struct ctx *cx, const char *home)
{
    const char *state = getenv("XDG_STATE_HOME");
    if (state && *state == '/')
        return path_join(cx, path_clean(cx, state), "cage-exec");
    return state_folder_in(cx, home);
}

const char *trust_folder(struct ctx *cx, const char *home)
{
    const char *state = state_folder(cx, home);
    return state ? path_join(cx, state, "trust") : NULL;
}

bool is_ours_alone(int fd)
{
    struct stat st;
    return fstat(fd, &st) == 0 && st.st_uid == geteuid() && !(st.st_mode & (S_IRWXG | S_IRWXO));
}
