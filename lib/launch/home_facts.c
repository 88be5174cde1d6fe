#include "launch/home_facts.h"

#include "base/path.h"
#include "base/text.h"
#include "launch/state_folder.h"
#include "plan/host.h"
#include "policy/schema.h"
#include "rules/rules.h"

#include <errno.h>
#include <unistd.h>

enum { DIGEST_DIGITS = 32 };

const char *homes_folder(struct ctx *cx, const char *state)
{
    return path_join(cx, state, "homes-1");
}

static bool can_write_or_make(struct ctx *cx, const char *folder)
{
    while (access(folder, W_OK | X_OK) < 0) {
        if (errno != ENOENT)
            return false;
        folder = path_parent(cx, folder);
    }
    return true;
}

/* One word a line, so that no two commands have the same text. */
static const char *owner_of(struct ctx *cx, const struct policy *bound, char *const *command)
{
    strings words = {0};
    if (bound->home.kind == HOME_NAMED)
        PUSH(cx, words, bound->home.name);
    else if (bound->home.kind == HOME_PROJECT)
        PUSH(cx, words, real_path(cx, &host_view, policy_project(bound)));
    else
        for (; command && *command; command++)
            PUSH(cx, words, *command);
    EACH (word, words)
        *word = concatenated(cx, reversible(cx, *word), "\n");
    return joined(cx, &words, "");
}

void find_private_home(struct ctx *cx, const struct policy *bound, char *const *command,
                       struct facts *facts)
{
    struct home_facts *home = &facts->private_home;
    if (bound->home.kind == HOME_NONE || !facts->home || facts->macos)
        return;
    home->path = facts->home;
    home->state = real_path(cx, facts->view, state_folder(cx, facts->home));
    home->store = homes_folder(cx, home->state);
    home->owner = owner_of(cx, bound, command);
    if (bound->home.kind == HOME_NAMED)
        home->id = concatenated(cx, "named-", bound->home.name);
    else
        home->id = format(cx, "%s-%.*s", home_words[bound->home.kind], DIGEST_DIGITS,
                          after(digest_text(cx, home->owner), "sha256:"));
    if (can_write_or_make(cx, home->store))
        home->files = format(cx, "%s/%s/files", home->store, home->id);
}
