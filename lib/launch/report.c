#include "launch/report.h"

#include "base/fd.h"
#include "base/plain.h"
#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

void describe_shortfalls(struct ctx *cx, cJSON *array, const struct plan *plan,
                         enum support support, bool paths)
{
    strings named = {0};
    EACH (found, plan->shortfalls) {
        if (found->support != support || (!paths && strings_have(&named, found->id)))
            continue;
        PUSH(cx, named, found->id);
        cJSON *item = json_append_object(array);
        json_add_text(cx, item, "id", found->id);
        if (paths)
            json_add_text(cx, item, "subject", found->subject);
        json_add_text(cx, item, "reason", found->reason);
        json_add_text(cx, item, "accept",
                      found->accept == ACCEPT_NONE ? NULL : accept_names[found->accept]);
        json_add_text(cx, item, "remedy", found->remedy);
    }
}

const char *tier_name(const struct plan *plan)
{
    if (plan->facts->macos)
        return "macos";
    return plan->t1 ? "t1" : "t2";
}

bool enforced_as_written(const struct plan *plan)
{
    size_t weakenings = plan->shortfalls.n;
    /* Having to stay as the parent is a shortfall, but takes nothing from the confinement. */
    if (plan->stay_parent && !plan->facts->relays)
        weakenings--;
    return weakenings == 0;
}

static const char *const home_uses[] = {[HOME_UNUSED] = "none",
                                        [HOME_REAL] = "real",
                                        [HOME_KEPT] = "kept",
                                        [HOME_TEMPORARY] = "temporary"};

void describe_cage(struct ctx *cx, cJSON *object, const struct cage *cage, bool paths)
{
    const struct plan *plan = cage->plan;
    json_add_text(cx, object, "policy_digest", policy_digest(cx, cage->policy));
    json_add_text(cx, object, "preset", cage->policy->preset);
    cJSON_AddItemToObject(object, "preset_version",
                          cage->policy->preset ? cJSON_CreateNumber(cage->policy->preset_version)
                                               : cJSON_CreateNull());
    if (plan->policy->home.kind != HOME_NONE) {
        json_add_text(cx, object, "home", policy_home_word(plan->policy));
        json_add_text(cx, object, "home_use", home_uses[plan->home.use]);
    }
    if (!is_plain_launcher && plan->facts->placeholders.n) {
        cJSON *names = cJSON_AddArrayToObject(object, "credentials");
        EACH (placeholder, plan->facts->placeholders)
            json_add_text(cx, names, NULL, placeholder->name);
    }
    if (cage->approval)
        json_add_text(cx, object, "approval", cage->approval);
    json_add_text(cx, object, "tier", tier_name(plan));
    cJSON_AddNumberToObject(object, "landlock_abi", plan->facts->landlock_abi);
    json_add_text(cx, object, "kernel", plan->facts->kernel);
    describe_shortfalls(cx, cJSON_AddArrayToObject(object, "approximations"), plan,
                        SUPPORT_APPROXIMATED, paths);
    describe_shortfalls(cx, cJSON_AddArrayToObject(object, "relaxations"), plan, SUPPORT_DROPPED,
                        paths);
    cJSON *waivers = cJSON_AddArrayToObject(object, "waivers");
    EACH (waiver, plan->policy->waivers) {
        cJSON *item = json_append_object(waivers);
        json_add_text(cx, item, "class", class_info[waiver->class].name);
        json_add_text(cx, item, "scope", waiver->path ? "path" : "class");
        if (paths && waiver->path)
            json_add_text(cx, item, "path", waiver->path);
        json_add_text(cx, item, "remedy", "removing the waiver from the policy");
    }
    json_add(object, "enforced_as_written", cJSON_CreateBool(enforced_as_written(plan)));
}

static bool send_line(struct ctx *cx, int fd, const cJSON *event)
{
    const char *line = format(cx, "%s\n", json_print(cx, event, false));
    return fd_write_all(fd, line, strlen(line));
}

bool report_caged(struct ctx *cx, int status_fd, const struct cage *cage)
{
    if (status_fd < 0)
        return true;
    cJSON *event = json_object(cx);
    json_add_text(cx, event, "event", "caged");
    cJSON_AddNumberToObject(event, "pid", getpid());
    describe_cage(cx, event, cage, true);
    return send_line(cx, status_fd, event) ||
           fail_errno(cx, "cannot write to --status-fd %d", status_fd);
}

static const struct {
    const char *code;
    int exit_status;
} error_kinds[] = {
    [ERROR_OTHER] = {NULL, EXIT_REFUSED},
    [ERROR_USAGE] = {"usage", EXIT_REFUSED},
    [ERROR_GAPS] = {"gaps", EXIT_REFUSED},
    [ERROR_NOT_FOUND] = {"not-found", EXIT_NOT_FOUND},
    [ERROR_NOT_EXECUTABLE] = {"not-executable", EXIT_NOT_EXECUTABLE},
};

enum error_kind error_kind(struct error error)
{
    for (enum error_kind kind = ERROR_USAGE; kind < COUNT(error_kinds); kind++)
        if (streq(error.code, error_kinds[kind].code))
            return kind;
    return ERROR_OTHER;
}

int report_error(struct ctx *cx, const char *program, int status_fd, const struct plan *plan)
{
    static struct plan no_gaps;
    const struct error error = cx->error;
    if (error_kind(error) != ERROR_GAPS)
        plan = &no_gaps;
    cJSON *event = json_object(cx);
    json_add_text(cx, event, "event", "error");
    json_add_text(cx, event, "code", error.code);
    json_add_text(cx, event, "message", error.message);
    describe_shortfalls(cx, cJSON_AddArrayToObject(event, "gaps"), plan, SUPPORT_GAP, true);

    /* First, as a caller may read nothing else until it has heard, and gaps can fill a pipe. */
    if (status_fd >= 0)
        send_line(cx, status_fd, event);
    dprintf(STDERR_FILENO, "%s: %s\n", program, printable(cx, error.message));
    EACH (gap, plan->shortfalls) {
        if (gap->support != SUPPORT_GAP)
            continue;
        dprintf(STDERR_FILENO, "  %s: %s: %s\n    lifted by %s\n", gap->id,
                printable(cx, gap->subject), gap->reason, gap->remedy);
        if (gap->accept != ACCEPT_NONE)
            dprintf(STDERR_FILENO, "    or run with --accept %s\n", accept_names[gap->accept]);
    }
    return error_kinds[error_kind(error)].exit_status;
}
