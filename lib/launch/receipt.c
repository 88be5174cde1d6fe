#include "launch/receipt.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "launch/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RECEIPT_VERSION = 1 };

static bool is_stream(const char *path)
{
    return path_descriptor(path) >= 0 || host_view.look(path).type == NODE_DEVICE;
}

bool receipt_check(struct ctx *cx, const char *path)
{
    const char *folder = path_parent(cx, path);
    int given = path_descriptor(path);
    if (given >= 0)
        return fcntl(given, F_GETFD) == 0 || fail(cx, "usage", "--receipt: %s is not open", path);
    if (host_view.look(path).type == NODE_FOLDER)
        return fail(cx, "usage", "--receipt: %s is a folder; name a file", path);
    return access(is_stream(path) ? path
                  : *folder       ? folder
                                  : ".",
                  W_OK) == 0 ||
           fail_errno(cx, "--receipt: cannot write %s", path);
}

static double seconds_of(struct timeval time)
{
    return (double)(time.tv_sec * 1000000 + time.tv_usec) / 1e6;
}

static void describe_ending(cJSON *document, const struct receipt *r)
{
    int status = r->ending.status;
    const struct rusage *usage = &r->ending.usage;
    cJSON *exit = cJSON_AddObjectToObject(document, "exit");
    if (WIFSIGNALED(status))
        cJSON_AddNumberToObject(exit, "signal", WTERMSIG(status));
    else
        cJSON_AddNumberToObject(exit, "code", WEXITSTATUS(status));
    cJSON_AddBoolToObject(document, "started", r->tally && r->tally->started);
    cJSON_AddBoolToObject(document, "timed_out", r->tally && r->tally->timed_out);
    cJSON_AddNumberToObject(document, "duration_seconds", r->seconds);
    cJSON_AddNumberToObject(document, "cpu_user_seconds", seconds_of(usage->ru_utime));
    cJSON_AddNumberToObject(document, "cpu_system_seconds", seconds_of(usage->ru_stime));
    cJSON_AddNumberToObject(document, "peak_memory_bytes", (double)usage->ru_maxrss * 1024);
}

static const char *receipt_text(struct ctx *cx, const struct receipt *r)
{
    bool details = r->options->receipt_details;
    cJSON *document = json_object(cx);
    cJSON_AddNumberToObject(document, "version", RECEIPT_VERSION);
    if (r->prepared) {
        describe_cage(cx, document, r->prepared, details);
        record_summarize(cx, cJSON_AddObjectToObject(document, "violations"), r->tally,
                         &r->prepared->plan);
    }
    if (r->audit)
        audit_describe(cx, cJSON_AddObjectToObject(document, "audit"), r->audit, details);
    describe_ending(document, r);
    if (r->error.code) {
        cJSON *error = cJSON_AddObjectToObject(document, "error");
        json_add_text(cx, error, "code", r->error.code);
        if (details)
            json_add_text(cx, error, "message", r->error.message);
    }
    if (details) {
        cJSON *command = cJSON_AddArrayToObject(document, "command");
        for (char **word = r->options->command; word && *word; word++)
            json_add_text(cx, command, NULL, *word);
        json_add_text(cx, document, "cwd", r->prepared ? r->prepared->facts.cwd : NULL);
    }
    return format(cx, "%s\n", json_print(cx, document, true));
}

bool receipt_write(struct ctx *cx, const struct receipt *receipt)
{
    const char *path = receipt->options->receipt, *text = receipt_text(cx, receipt);
    if (is_stream(path)) {
        int given = path_descriptor(path);
        OWNED int stream = given >= 0 ? dup(given) : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return (stream >= 0 && fd_write_all(stream, text, strlen(text))) ||
               fail_errno(cx, "cannot write the receipt to %s", path);
    }
    char *draft = format(cx, "%.*s.receipt-XXXXXX", (int)(path_name(path) - path), path);
    OWNED int fd = mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && fd_write_all(fd, text, strlen(text)) && fsync(fd) == 0 && !rename(draft, path))
        return true;
    set_system_error(cx, "cannot write the receipt to %s", path);
    if (fd >= 0)
        unlink(draft);
    return false;
}
