#include "undo/runs.h"

#include "base/fd.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/host.h"
#include "undo/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { MOST_INFO_BYTES = 64 << 20 };

const char *const change_names[CHANGE_KINDS] = {"added", "changed", "removed", "renamed"};

struct original_name original_name(uint32_t object)
{
    struct original_name name;
    (void)snprintf(name.text, sizeof name.text, "%" PRIu32, object);
    return name;
}

static folder_entries entries_of(struct ctx *cx, int folder)
{
    return host_view.list(cx, link_to(folder).text, SIZE_MAX);
}

static int id_order(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

run_ids runs_list(struct ctx *cx, int runs)
{
    run_ids ids = {0};
    folder_entries entries = entries_of(cx, runs);
    long long id;
    EACH (entry, entries)
        if (parse_number(entry->name, 1, INT32_MAX, &id))
            PUSH(cx, ids, (uint32_t)id);
    if (ids.n)
        qsort(ids.at, ids.n, sizeof *ids.at, id_order);
    return ids;
}

int run_open(int runs, uint32_t id)
{
    return openat(runs, original_name(id).text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Until it is locked, another run may prune the new folder. Then the next id is tried. */
int run_create(struct ctx *cx, int runs, struct run_info *info)
{
    run_ids ids = runs_list(cx, runs);
    info->version = JOURNAL_VERSION;
    info->started = time(NULL);
    for (info->id = ids.n ? ids.at[ids.n - 1] + 1 : 1;; info->id++) {
        if (mkdirat(runs, original_name(info->id).text, S_IRWXU) < 0) {
            if (errno == EEXIST)
                continue;
            break;
        }
        OWNED int folder = run_open(runs, info->id);
        struct stat st;
        if (folder < 0 && errno == ENOENT)
            continue;
        if (folder < 0 || flock(folder, LOCK_EX) < 0 || fstat(folder, &st) < 0)
            break;
        if (!st.st_nlink)
            continue;
        if (run_write(cx, folder, info))
            return fd_take(&folder);
        run_remove(runs, info->id, folder);
        return -1;
    }
    set_system_error(cx, "cannot make a journal");
    return -1;
}

bool run_is_being_written(int runs, uint32_t id)
{
    CTX(cx);
    if (faccessat(runs, format(&cx, "%" PRIu32 "/log", id), F_OK, 0) < 0)
        return false;
    OWNED int folder = run_open(runs, id);
    return folder >= 0 && flock(folder, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

bool run_store(int folder, const char *name, const void *bytes, size_t size)
{
    OWNED int fd = openat(folder, "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd >= 0 && fd_write_all(fd, bytes, size) && renameat(folder, "draft", folder, name) == 0;
}

static void add_strings(struct ctx *cx, cJSON *object, const char *key, const strings *list)
{
    cJSON *array = cJSON_AddArrayToObject(object, key);
    EACH (text, *list)
        json_add(array, NULL, cJSON_CreateString(reversible(cx, *text)));
}

bool run_write(struct ctx *cx, int folder, const struct run_info *info)
{
    cJSON *root = json_object(cx);
    cJSON_AddNumberToObject(root, "version", JOURNAL_VERSION);
    cJSON_AddNumberToObject(root, "started", (double)info->started);
    cJSON_AddStringToObject(root, "workspace", reversible(cx, info->workspace));
    add_strings(cx, root, "trees", &info->trees);
    add_strings(cx, root, "command", &info->command);
    cJSON_AddStringToObject(root, "tag", format(cx, "%" PRIx64, info->tag));
    cJSON_AddNumberToObject(root, "pid", info->pid);
    cJSON_AddBoolToObject(root, "sealed", info->sealed);
    cJSON_AddBoolToObject(root, "interrupted", info->interrupted);
    for (int kind = 0; kind < CHANGE_KINDS; kind++)
        cJSON_AddNumberToObject(root, change_names[kind], (double)info->counts[kind]);
    cJSON_AddNumberToObject(root, "refused", (double)info->refused);
    cJSON_AddNumberToObject(root, "bytes", (double)info->bytes);
    const char *text = json_print(cx, root, false);
    return run_store(folder, "run.json", text, strlen(text)) ||
           fail_errno(cx, "cannot write the journal of run %" PRIu32, info->id);
}

static uint64_t number_at(const cJSON *root, const char *key)
{
    double number = cJSON_GetNumberValue(cJSON_GetObjectItem(root, key));
    return number >= 0 && number < 0x1p63 ? (uint64_t)number : 0;
}

static const char *text_of(struct ctx *cx, const cJSON *item)
{
    const char *text = cJSON_IsString(item) ? reversed(cx, item->valuestring) : NULL;
    return text ? text : "";
}

static strings strings_at(struct ctx *cx, const cJSON *root, const char *key)
{
    strings list = {0};
    const cJSON *array = cJSON_GetObjectItem(root, key), *item;
    cJSON_ArrayForEach (item, array)
        PUSH(cx, list, text_of(cx, item));
    return list;
}

bool run_read(struct ctx *cx, int runs, uint32_t id, struct run_info *info)
{
    *info = (struct run_info){.id = id};
    const char *name = format(cx, "%" PRIu32 "/run.json", id);
    const char *text = file_read_all(cx, runs, name, MOST_INFO_BYTES);
    if (!text)
        return fail_errno(cx, "cannot read the journal of run %" PRIu32, id);
    const cJSON *root = json_parse(cx, "bad-journal", name, text, strlen(text));
    if (!root)
        return false;
    info->version = (long long)number_at(root, "version");
    if (info->version != JOURNAL_VERSION)
        return fail(cx, "bad-journal",
                    "the journal of run %" PRIu32 " has version %lld; use a newer cagectl", id,
                    info->version);
    info->started = (long long)number_at(root, "started");
    info->workspace = text_of(cx, cJSON_GetObjectItem(root, "workspace"));
    info->trees = strings_at(cx, root, "trees");
    info->command = strings_at(cx, root, "command");
    info->tag = strtoull(text_of(cx, cJSON_GetObjectItem(root, "tag")), NULL, 16);
    info->pid = (int)number_at(root, "pid");
    info->sealed = cJSON_IsTrue(cJSON_GetObjectItem(root, "sealed"));
    info->interrupted = cJSON_IsTrue(cJSON_GetObjectItem(root, "interrupted"));
    for (int kind = 0; kind < CHANGE_KINDS; kind++)
        info->counts[kind] = number_at(root, change_names[kind]);
    info->refused = number_at(root, "refused");
    info->bytes = number_at(root, "bytes");
    return true;
}

uint64_t run_measure(int folder)
{
    CTX(cx);
    folder_entries entries = entries_of(&cx, folder);
    uint64_t bytes = 0;
    struct stat st;
    EACH (entry, entries)
        if (fstatat(folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0)
            bytes += (uint64_t)st.st_blocks * S_BLKSIZE;
    return bytes;
}

/* Its description goes first, so that a run that is half removed is never offered. */
void run_remove(int runs, uint32_t id, int folder)
{
    CTX(cx);
    unlinkat(folder, "run.json", 0);
    folder_entries entries = entries_of(&cx, folder);
    EACH (entry, entries)
        unlinkat(folder, entry->name, 0);
    unlinkat(runs, original_name(id).text, AT_REMOVEDIR);
}
