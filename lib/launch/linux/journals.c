#include "launch/linux/journals.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "launch/state_folder.h"

#include <bsd/libutil.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum { USUAL_GIB = 10, USUAL_RUNS = 100 };

const char *journals_folder(struct ctx *cx, const char *home)
{
    const char *state = state_folder(cx, home);
    if (state)
        return path_join(cx, state, "undo");
    set_error(cx, "usage", "there is no home for undo's journals; set HOME or XDG_STATE_HOME");
    return NULL;
}

static bool read_limit(struct ctx *cx, const char *name, const char *example, uint64_t *limit)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return true;
    if (*text < '1' || *text > '9' || expand_number(text, limit) < 0)
        return fail(cx, "usage", "%s is \"%s\"; set it to a number such as %s", name, text,
                    example);
    return true;
}

bool journal_limits_read(struct ctx *cx, struct journal_limits *limits)
{
    *limits = (struct journal_limits){(uint64_t)USUAL_GIB << 30, USUAL_RUNS};
    return read_limit(cx, "CAGE_UNDO_SIZE", "500M or 20G", &limits->bytes) &&
           read_limit(cx, "CAGE_UNDO_RUNS", "100", &limits->runs);
}

bool journals_prepare(struct ctx *cx, const char *home, struct run_undo *undo)
{
    const char *folder = journals_folder(cx, home);
    if (!folder || !journal_limits_read(cx, &undo->limits))
        return false;
    if (!make_private_folder(cx, folder) ||
        (undo->journals = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(cx, "cannot keep a journal in %s (XDG_STATE_HOME moves it)", folder);
    if (!is_ours_alone(undo->journals))
        return fail(cx, "system", "%s must be yours alone; check what it holds, then chmod 700 it",
                    folder);
    return true;
}
