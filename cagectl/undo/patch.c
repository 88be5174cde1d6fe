/* The changes as a unified diff. All that is no hunk is said in lines that start with "#", which
 * patch(1) and git apply pass over. */
#include "base/path.h"
#include "base/text.h"
#include "cagectl/undo/readable.h"
#include "cagectl/undo/show.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { AT_ONCE = 6 }; /* most of the time goes to starting diff, so several run ahead */

/* Never absolute: -p1 would make that a path below the caller's folder. */
static const char *relative_path(struct ctx *cx, const char *path, const char *folder)
{
    const char *up = "";
    for (; !path_below(path, folder); folder = path_parent(cx, folder))
        up = concatenated(cx, up, "../");
    const char *rest = path + strlen(folder);
    return concatenated(cx, up, rest + strspn(rest, "/"));
}

static void print_header(const char *marker, const char *side, const char *path, uint32_t mode)
{
    CTX(cx);
    const char *name = quoted_name(&cx, concatenated(&cx, side, path));
    printf("%s %s\n", marker, S_ISREG(mode) ? name : "/dev/null");
}

struct file_pair {
    struct ctx cx;
    struct contents old, new;
    struct comparison comparison;
};

static bool has_contents(const struct shown_change *change)
{
    bool has_file = S_ISREG(old_state(change)->mode) || S_ISREG(new_state(change)->mode);
    return has_file && changes_contents(change);
}

static bool is_text(struct contents contents)
{
    return contents.bytes && !is_binary(contents);
}

static void begin_pair(struct showing *s, const struct shown_change *change, struct file_pair *pair)
{
    *pair = (struct file_pair){.old.bytes = "", .new.bytes = ""};
    if (!has_contents(change))
        return;
    if (S_ISREG(old_state(change)->mode))
        pair->old = old_contents(&pair->cx, s, change);
    if (S_ISREG(new_state(change)->mode))
        pair->new = new_contents(&pair->cx, s, change);
    if (is_text(pair->old) && is_text(pair->new))
        pair->comparison = hunks_begin(&pair->cx, pair->old, pair->new);
}

static bool print_contents(struct showing *s, const struct shown_change *change,
                           struct file_pair *pair)
{
    struct ctx *cx = &pair->cx;
    struct contents old = pair->old, new = pair->new;
    if (new.is_outdated)
        puts("#   the present file is no longer what the run left");
    if (!old.bytes || !new.bytes) {
        printf("#   not shown: %s\n", old.bytes ? new.fault : old.fault);
        return true;
    }
    if (is_binary(old) || is_binary(new)) {
        printf("#   binary: %zu -> %zu bytes\n", old.size, new.size);
        return true;
    }
    const char *hunks = hunks_finish(cx, pair->comparison);
    if (!hunks)
        return fail(s->cx, "system", "%s", cx->error.message);
    if (!*hunks)
        return true;
    const char *path = relative_path(cx, change->path, s->journals.cwd);
    print_header("---", "a/", path, old_state(change)->mode);
    print_header("+++", "b/", path, new_state(change)->mode);
    if (!print_readable(stdout, hunks, strlen(hunks), !isatty(STDOUT_FILENO)))
        puts("#   some bytes above are shown as \\ooo, so these hunks cannot restore the file");
    return true;
}

static void print_notes(const struct shown_change *change)
{
    CTX(cx);
    const struct file_state *old = old_state(change), *new = new_state(change);
    if (change->aspects & OF_MODE && old->mode != new->mode)
        printf("#   mode: %03o -> %03o\n", old->mode & ALLPERMS, new->mode &ALLPERMS);
    if (change->aspects & OF_MODE && old->group != new->group)
        printf("#   group: %u -> %u\n", old->group, new->group);
    if (S_ISLNK(old->mode) && changes_contents(change))
        printf("#   was a link to %s\n", quoted_name(&cx, old->target));
    if (S_ISLNK(new->mode) && changes_contents(change))
        printf("#   is a link to %s\n", quoted_name(&cx, new->target));
}

static bool print_whole_change(struct showing *s, const struct shown_change *change,
                               struct file_pair *pair)
{
    print_change(s, "# ", change);
    print_notes(change);
    return !has_contents(change) || print_contents(s, change, pair);
}

bool print_patch(struct showing *s)
{
    (void)signal(SIGCHLD, SIG_DFL); /* if our caller ignores it, waitpid gets no status */
    struct file_pair pairs[AT_ONCE];
    size_t begun = 0;
    bool printed = true;
    for (size_t i = 0; i < begun || (printed && i < s->changes.n); i++) {
        for (; printed && begun < s->changes.n && begun < i + AT_ONCE; begun++)
            begin_pair(s, &s->changes.at[begun], &pairs[begun % AT_ONCE]);
        struct file_pair *pair = &pairs[i % AT_ONCE];
        if (printed)
            printed = print_whole_change(s, &s->changes.at[i], pair);
        else /* only to wait for it */
            hunks_finish(&pair->cx, pair->comparison);
        ctx_free(&pair->cx);
    }
    return printed;
}
