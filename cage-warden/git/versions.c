#include "cage-warden/git/versions.h"

#include "base/path.h"
#include "base/text.h"
#include "cage-warden/workers.h"
#include "judge/store.h"
#include "rules/handoff.h"
#include "rules/may.h"

#include <pthread.h>

/* What is recorded at each launch, the shortest paths first. */
enum { MOST_RECORDED_NAMES = 512, MOST_RECORDED_BYTES = 4 << 20 };

static const char *version_text(struct call *call, struct content content)
{
    return version_of(&call->cx, content.mode, content.bytes, content.size);
}

void record_version(struct call *call, const char *path, struct content content)
{
    if (!S_ISDIR(content.mode))
        trust_add(call->warden->trust, TRUSTED_VERSIONS, path, version_text(call, content));
}

static bool is_recorded(struct call *call, const char *path, const char *version)
{
    strings known = trust_read(&call->cx, call->warden->trust, TRUSTED_VERSIONS, path);
    return strings_have(&known, version);
}

/* Returns the bytes that it has read. */
static size_t record_present(struct call *call, const char *path)
{
    struct content present;
    if (protection_of(call, path).kind != TRACKED_FILE || content_at(call, path, &present) ||
        !present.mode)
        return 0;
    record_version(call, path, present);
    return present.size;
}

/* A worktree or a clone may have what its writable tree has under the same name. */
bool is_known_version(struct call *call, const char *path, struct protection protection,
                      struct content content)
{
    const char *version = version_text(call, content);
    if (is_recorded(call, path, version))
        return true;
    const struct rule *tree = writable_tree_over(&call->plan->rules, protection.top);
    if (!tree || streq(tree->path, protection.top))
        return false;
    const char *twin = path_join(&call->cx, tree->path, path + strlen(protection.top) + 1);
    record_present(call, twin);
    return is_recorded(call, twin, version);
}

static void record_tree(struct warden *w, const char *top)
{
    CTX(cx);
    strings folders = {0};
    size_t names = 0, bytes = 0;
    PUSH(&cx, folders, top);
    for (size_t i = 0; i < folders.n; i++) {
        folder_entries entries =
            host_view.list(&cx, folders.at[i], i ? MOST_RECORDED_NAMES : SIZE_MAX);
        EACH (entry, entries) {
            const char *path = path_join(&cx, folders.at[i], entry->name);
            if (streq(entry->name, ".git") ||
                !handoff_causes(&cx, &w->plan->rules, path).top.handoff)
                continue;
            if (++names > MOST_RECORDED_NAMES || bytes > MOST_RECORDED_BYTES)
                return;
            struct call brief = {.warden = w, .plan = w->plan};
            if (entry->type == NODE_FOLDER)
                PUSH(&cx, folders, path);
            else
                bytes += record_present(&brief, path);
            ctx_free(&brief.cx);
        }
    }
}

static struct warden *_Atomic recorder;
static pthread_once_t recorded = PTHREAD_ONCE_INIT;

static void record_trees(void)
{
    struct warden *w = recorder;
    EACH (rule, w->plan->rules.table)
        if (is_writable_tree(rule) && rule->type == NODE_FOLDER)
            record_tree(w, rule->path);
}

void finish_recording_versions(void)
{
    if (recorder)
        pthread_once(&recorded, record_trees);
}

/* A short run is over by then, so this takes nothing from its start. */
static void *record_soon(void *unused)
{
    enum { DELAY_US = 2000 };
    while (!recorder)
        usleep(DELAY_US);
    usleep(DELAY_US);
    finish_recording_versions();
    return unused;
}

static bool records_versions(const struct warden *w)
{
    return w->run.trust >= 0 && w->plan->guard;
}

void start_recording_versions(struct warden *w)
{
    if (records_versions(w))
        recorder = w;
}

void prepare_to_record_versions(const struct warden *w)
{
    if (records_versions(w))
        start_thread(record_soon, NULL);
}
