#include "launch/audit.h"

#include "base/path.h"
#include "base/text.h"
#include "linux/linux.h"

#include <errno.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ENTRIES = 1000000, MOST_FINDINGS = 100000, MOST_PRINTED = 200 };

static const struct {
    const char *key, *words;
} kinds[FINDING_KINDS] = {{"trust_handoff", "trust-handoff file"},
                          {"symlinks", "symbolic link"},
                          {"repositories", "repository"}};

/* Nobody can set a ctime. A folder's changes with its entries, which are listed themselves. */
static const char *state_of(struct ctx *cx, const char *path)
{
    struct stat st;
    if (lstat(path, &st) < 0)
        return "";
    if (S_ISLNK(st.st_mode)) {
        const char *target = host_view.read_link(cx, path);
        return format(cx, " -> %s", target ? target : "");
    }
    return S_ISDIR(st.st_mode)
               ? "folder"
               : format(cx, "%ju %jd %jd.%ld", (uintmax_t)st.st_ino, (intmax_t)st.st_size,
                        (intmax_t)st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
}

static bool has(struct ctx *cx, const char *folder, const char *name)
{
    return host_view.look(path_join(cx, folder, name)).type != NODE_MISSING;
}

/* Git takes any such folder for a repository, and obeys its config. */
static bool is_gitdir_head(struct ctx *cx, const char *path)
{
    if (!streq(path_name(path), "HEAD"))
        return false;
    const char *folder = path_parent(cx, path);
    return (has(cx, folder, "objects") && has(cx, folder, "refs")) || has(cx, folder, "commondir");
}

static void add(struct ctx *cx, struct audit *audit, enum finding_kind kind, const char *path,
                const char *state)
{
    PUSH(cx, audit->findings, {kind, format(cx, "%s", path), format(cx, "%s", state), NULL});
}

static void examine(struct ctx *cx, const struct plan *plan, struct audit *audit, const char *path,
                    enum node_type type)
{
    CTX(brief);
    if (type == NODE_LINK)
        add(cx, audit, FOUND_LINK, path, state_of(&brief, path));
    if (streq(path_name(path), ".git") && type != NODE_FOLDER)
        add(cx, audit, FOUND_REPOSITORY, path, state_of(&brief, path));
    if (is_gitdir_head(&brief, path)) {
        const char *folder = path_parent(&brief, path);
        add(cx, audit, FOUND_REPOSITORY, folder,
            format(&brief, "%s %s", state_of(&brief, path_join(&brief, folder, "config")),
                   state_of(&brief, path_join(&brief, folder, "commondir"))));
    }
    if (type != NODE_FOLDER && plan_hands_off(&brief, plan, path))
        add(cx, audit, FOUND_HANDOFF, path, state_of(&brief, path));
}

static void walk(struct ctx *cx, const struct plan *plan, struct audit *audit, const char *tree,
                 size_t *budget)
{
    strings folders = {0};
    PUSH(cx, folders, tree);
    while (folders.n) {
        CTX(brief);
        const char *folder = folders.at[--folders.n];
        folder_entries entries = host_view.list(&brief, folder, *budget);
        if (access(folder, R_OK | X_OK) < 0 && errno != ENOENT)
            audit->incomplete = "a folder could not be read";
        *budget -= entries.n;
        EACH (entry, entries) {
            const char *path = path_join(&brief, folder, entry->name);
            examine(cx, plan, audit, path, entry->type);
            if (entry->type == NODE_FOLDER)
                PUSH(cx, folders, format(cx, "%s", path));
        }
        if (!*budget || audit->findings.n > MOST_FINDINGS) {
            audit->incomplete = "the writable trees hold more than 1,000,000 entries, or more "
                                "than 100,000 to compare";
            return;
        }
    }
}

static int finding_order(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : path_order(a->path, b->path);
}

struct audit audit_take(struct ctx *cx, const struct plan *plan)
{
    struct audit audit = {0};
    size_t budget = MOST_ENTRIES + 1;
    const char *last = NULL;
    EACH (grant, plan->grants) {
        if (!(grant->rights & MAY_WRITE) || grant->direct ||
            (last && path_within(grant->path, last)) ||
            in_scratch(plan_may(cx, plan, MAY_WRITE, grant->path)))
            continue;
        last = grant->path;
        if (grant->type == NODE_FOLDER)
            walk(cx, plan, &audit, grant->path, &budget);
        else
            examine(cx, plan, &audit, grant->path, grant->type);
    }
    if (audit.findings.n)
        qsort(audit.findings.at, audit.findings.n, sizeof *audit.findings.at, finding_order);
    return audit;
}

static const struct finding *twin_in(const struct audit *audit, const struct finding *finding)
{
    return audit->findings.n ? bsearch(finding, audit->findings.at, audit->findings.n,
                                       sizeof *finding, finding_order)
                             : NULL;
}

struct audit audit_compare(struct ctx *cx, const struct audit *before, const struct audit *after)
{
    struct audit changes = {.incomplete =
                                after->incomplete ? after->incomplete : before->incomplete};
    EACH (now, after->findings) {
        const struct finding *was = twin_in(before, now);
        if (!was || !streq(was->state, now->state))
            PUSH(cx, changes.findings,
                 {now->kind, now->path, now->state, was ? "changed" : "made"});
    }
    EACH (was, before->findings)
        if (was->kind == FOUND_HANDOFF && !after->incomplete && !twin_in(after, was))
            PUSH(cx, changes.findings, {was->kind, was->path, was->state, "removed"});
    return changes;
}

void audit_print(struct ctx *cx, const struct audit *changes)
{
    size_t shown[FINDING_KINDS] = {0};
    EACH (found, changes->findings)
        if (shown[found->kind]++ < MOST_PRINTED)
            dprintf(STDERR_FILENO, "cage-run: audit: %s %s: %s%s\n", kinds[found->kind].words,
                    found->change, printable(cx, found->path),
                    found->kind == FOUND_LINK ? printable(cx, found->state) : "");
    for (int kind = 0; kind < FINDING_KINDS; kind++)
        if (shown[kind] > MOST_PRINTED)
            dprintf(STDERR_FILENO, "cage-run: audit: %s: %zu more, which --receipt-details lists\n",
                    kinds[kind].words, shown[kind] - MOST_PRINTED);
    if (changes->incomplete)
        dprintf(STDERR_FILENO, "cage-run: audit: incomplete: %s\n", changes->incomplete);
}

void audit_describe(struct ctx *cx, cJSON *object, const struct audit *changes, bool paths)
{
    double counts[FINDING_KINDS] = {0};
    cJSON *list = paths ? cJSON_AddArrayToObject(object, "findings") : NULL;
    EACH (found, changes->findings) {
        counts[found->kind]++;
        if (!list)
            continue;
        cJSON *item = json_append_object(list);
        json_add_text(cx, item, "kind", kinds[found->kind].key);
        json_add_text(cx, item, "change", found->change);
        json_add_text(cx, item, "path", found->path);
    }
    json_add_text(cx, object, "status",
                  changes->incomplete   ? "incomplete"
                  : changes->findings.n ? "findings"
                                        : "clean");
    for (int kind = 0; kind < FINDING_KINDS; kind++)
        cJSON_AddNumberToObject(object, kinds[kind].key, counts[kind]);
}
