#include "linux/record.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/ending.h"
#include "linux/helpers.h"
#include "linux/tag.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <search.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINES = 10000, MOST_BYTES = 4 << 20, COUNT_WIDTH = 12, PATIENCE_MS = 1000 };

static const char *const op_names[OPS] = {"read", "write", "exec", "connect", "signal", "syscall"};

struct record_line {
    const char *key;
    const char *start; /* of its text, up to the count */
    uint64_t mark, count;
    size_t count_at; /* in the file: a repeat rewrites the number in place */
};

const char *rule_name(struct verdict verdict)
{
    return verdict.class != CLASS_NONE                           ? class_info[verdict.class].name
           : verdict.rule && verdict.rule->effect == EFFECT_DENY ? verdict.rule->origin.key
                                                                 : "not-granted";
}

bool report_check_name(struct ctx *cx, const char *option, const char *path)
{
    int given = path_descriptor(path);
    struct stat st;
    if (given < 0)
        return lstat(path, &st) < 0 || !S_ISFIFO(st.st_mode) ||
               fail(cx, "usage",
                    "--%s: %s is a FIFO; remove it, or open it yourself and name /dev/fd/N", option,
                    path);
    /* What closes at execve is our own, and not the caller's. */
    return (fcntl(given, F_GETFD) == 0 && (fcntl(given, F_GETFL) & O_ACCMODE) != O_RDONLY) ||
           fail(cx, "usage", "--%s: %s is not open for writing; pass it to us", option, path);
}

/* The lock lasts until the record is closed. To replace a file that is in use would not do: on T1
 * that detaches the mount which keeps the earlier run from writing it. */
static void lock_file(int fd)
{
    int waited = 0;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
           pause_for_ending_run(&waited))
        continue;
}

/* An earlier run could have left a link of that name, to have us empty another file. */
static bool open_file(struct ctx *cx, struct record *record, const char *path)
{
    int given = path_descriptor(path);
    struct stat st;
    OWNED int fd = given >= 0 ? fcntl(given, F_DUPFD_CLOEXEC, 0)
                              : open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY,
                                     S_IRUSR | S_IWUSR);
    if (fd < 0 && errno != ELOOP)
        return fail_errno(cx, "--violations: cannot write %s", path);
    if (fd < 0 || fstat(fd, &st) < 0 || (S_ISREG(st.st_mode) && st.st_nlink > 1))
        return fail(cx, "usage", "--violations: %s is a link; remove it, or name another file",
                    path);
    record->rewritable = given < 0 && S_ISREG(st.st_mode);
    if (record->rewritable)
        lock_file(fd);
    if (record->rewritable && ftruncate(fd, 0) < 0)
        return fail_errno(cx, "--violations: cannot empty %s", path);
    record->fd = fd_take(&fd); /* only now, as even a refused launch writes its summary there */
    return true;
}

bool record_adopt(struct ctx *cx, struct record *record)
{
    record->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    record->most_lines = MOST_LINES;
    record->most_bytes = MOST_BYTES;
    record->tally = map_shared(record->tally_fd, sizeof *record->tally);
    return record->tally || fail_errno(cx, "cannot share the count of denials");
}

bool record_open(struct ctx *cx, struct record *record, const char *path)
{
    *record = (struct record){.fd = -1, .tally_fd = shared_memory(sizeof *record->tally)};
    if (!record_adopt(cx, record))
        return false;
    return !path || (report_check_name(cx, "violations", path) && open_file(cx, record, path));
}

/* The run can fill a pipe, and its end must not wait for a reader who waits for that end. After
 * half a line, nothing more is written. */
static bool put(struct record *record, const char *text)
{
    size_t length = strlen(text), done = 0;
    struct pollfd room = {record->fd, POLLOUT, 0};
    while (done < length && poll(&room, 1, PATIENCE_MS) > 0) {
        ssize_t written = write(record->fd, text + done, MIN(length - done, PIPE_BUF));
        if (written <= 0)
            break;
        done += (size_t)written;
    }
    if (done && done < length)
        fd_close(&record->fd);
    return done == length;
}

static void count_again(struct ctx *cx, const struct record *record, struct record_line *line)
{
    const char *count = format(cx, "%-*" PRIu64, COUNT_WIDTH, ++line->count);
    /* In a stream, only the summary can tell of repeats. */
    if (record->fd < 0 || !record->rewritable)
        return;
    if (pwrite(record->fd, count, COUNT_WIDTH, (off_t)line->count_at) < 0)
        record->tally->cut = true;
}

static void list(struct ctx *cx, struct record *record, const struct denial *denial)
{
    cJSON *object = json_object(cx);
    json_add_text(cx, object, "op", op_names[denial->op]);
    json_add(object, "target", cJSON_CreateString(reversible(cx, denial->target)));
    json_add_text(cx, object, "rule", denial->rule);
    if (denial->entry)
        cJSON_AddBoolToObject(object, "entry", true);
    if (denial->missing)
        cJSON_AddBoolToObject(object, "missing", true);
    json_add_text(cx, object, "program", denial->program);
    const char *fields = json_print(cx, object, false);
    const char *key = format(cx, "%" PRIu64 "%s", denial->mark, fields);
    struct record_line **seen = tfind(&key, &record->seen, strings_order);
    if (seen) {
        count_again(cx, record, *seen);
        return;
    }
    const char *start = format(cx, "%.*s,\"pid\":%s,\"count\":", (int)strlen(fields) - 1, fields,
                               denial->pid ? format(cx, "%d", denial->pid) : "null");
    const char *text = format(cx, "%s%-*d}\n", start, COUNT_WIDTH, 1);
    if (record->tally->cut || record->lines.n == record->most_lines ||
        record->bytes + strlen(text) > record->most_bytes ||
        (record->fd >= 0 && !put(record, text))) {
        record->tally->cut = true;
        return;
    }
    struct record_line *line = alloc(&record->cx, 1, sizeof *line);
    *line = (struct record_line){format(&record->cx, "%s", key), format(&record->cx, "%s", start),
                                 denial->mark, 1, record->bytes + strlen(start)};
    tsearch(line, &record->seen, strings_order);
    PUSH(&record->cx, record->lines, line);
    record->bytes += strlen(text);
}

void record_denial(struct record *record, struct denial denial)
{
    CTX(cx);
    if (!record->tally)
        return;
    pthread_mutex_lock(&record->lock);
    if (!record->tally->closed) {
        record->tally->denials[denial.op]++;
        if (record->fd >= 0 || record->in_memory)
            list(&cx, record, &denial);
    }
    pthread_mutex_unlock(&record->lock);
}

const char *record_lines(struct ctx *cx, struct record *record, uint64_t mark, bool *cut)
{
    strings texts = {0};
    pthread_mutex_lock(&record->lock);
    EACH (line, record->lines)
        if (mark_is_within((*line)->mark, mark))
            PUSH(cx, texts, format(cx, "%s%" PRIu64 "}\n", (*line)->start, (*line)->count));
    *cut = record->tally->cut;
    pthread_mutex_unlock(&record->lock);
    return joined(cx, &texts, "");
}

static bool is_covered(const struct plan *plan, enum op op)
{
    const struct facts *facts = plan->facts;
    if (!facts || !facts->watch || !plan->listener)
        return false;
    return facts->watch_reads || (op != OP_READ && op != OP_EXEC);
}

void record_summarize(struct ctx *cx, cJSON *object, const struct tally *tally,
                      const struct plan *plan)
{
    uint64_t total = 0;
    bool all = true;
    cJSON *counts = cJSON_AddObjectToObject(object, "by_op");
    cJSON *coverage = cJSON_AddArrayToObject(object, "coverage");
    for (enum op op = 0; op < OPS; op++) {
        total += tally->denials[op];
        all &= is_covered(plan, op);
        cJSON_AddNumberToObject(counts, op_names[op], (double)tally->denials[op]);
        if (is_covered(plan, op))
            json_add_text(cx, coverage, NULL, op_names[op]);
    }
    cJSON_AddNumberToObject(object, "total", (double)total);
    cJSON_AddBoolToObject(object, "truncated", tally->cut);
    cJSON_AddBoolToObject(object, "complete", all && tally->closed && !tally->cut);
}

void record_close(struct record *record, const struct plan *plan)
{
    CTX(cx);
    if (!record->tally)
        return;
    pthread_mutex_lock(&record->lock);
    if (!record->tally->closed) {
        record->tally->closed = true;
        cJSON *object = json_object(&cx);
        json_add_text(&cx, object, "op", "summary");
        record_summarize(&cx, object, record->tally, plan);
        const char *text = format(&cx, "%s\n", json_print(&cx, object, false));
        if (record->fd >= 0 && !put(record, text))
            record->tally->cut = true;
        if (record->rewritable)
            flock(record->fd, LOCK_UN);
    }
    pthread_mutex_unlock(&record->lock);
}
