/* cagectl learn: runs a command, asks for a grant that it lacked, and runs it again. One grant a
 * run, the last denial's first, keeps out of the policy what the command can do without. */
#include "cagectl/suggest.h"

#include "base/fd.h"
#include "base/path.h"
#include "cagectl/answers/advice.h"
#include "cagectl/linux/replace.h"
#include "cagectl/terminal.h"
#include "linux/tag.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { MOST_RUNS = 50, MOST_BYTES = 16 << 20, MOST_SEARCHES = 200 };

struct lesson {
    struct ctx *cx;
    struct cagectl_options *options;
    FILE *terminal; /* NULL with --yes */
    strings said;   /* each question and remark comes once */
};

enum outcome { OUTCOME_WORKS, OUTCOME_GRANTED, OUTCOME_STUCK, OUTCOME_ERROR };

static bool is_new(struct lesson *l, const char *text)
{
    if (strings_have(&l->said, text))
        return false;
    PUSH(l->cx, l->said, format(l->cx, "%s", text));
    return true;
}

static bool save_policy(struct ctx *cx, const char *path, const cJSON *document)
{
    return replace_file(cx, path, format(cx, "%s\n", json_print(cx, document, true)));
}

/* A policy that is missing starts from the presets that are given. */
static bool begin_policy(struct ctx *cx, struct cagectl_options *options, const char *path)
{
    struct options *launch = &options->launch;
    struct stat st;
    if (lstat(path, &st) == 0) {
        if (launch->presets.n)
            return fail(cx, "usage", "%s exists, and --preset only starts a new policy", path);
    } else {
        if (!launch->presets.n)
            PUSH(cx, launch->presets, "agent-workspace");
        struct planned p;
        cJSON *document =
            plan_for_answers(cx, options, &p) ? authors_document(cx, &p, launch) : NULL;
        if (!document || !save_policy(cx, path, document))
            return false;
        remark("made %s, which extends %s", path, joined(cx, &launch->presets, " and "));
    }
    launch->presets = (strings){0};
    launch->policy_file = path;
    return true;
}

static char **launch_words(struct ctx *cx, const struct cagectl_options *options, int record)
{
    strings words = {0};
    PUSH(cx, words, "cage-run");
    PUSH(cx, words, "--quiet");
    PUSH(cx, words, format(cx, "--violations=/dev/fd/%d", record));
    EACH (option, options->given) {
        const char *name = option->name;
        if (streq(name, "preset") ||
            !(find_option(policy_options, name) || find_option(host_options, name)))
            continue;
        PUSH(cx, words,
             option->value ? format(cx, "--%s=%s", name, option->value) : format(cx, "--%s", name));
    }
    PUSH(cx, words, options->launch.policy_file);
    PUSH(cx, words, "--");
    for (char **word = options->launch.command; *word; word++)
        PUSH(cx, words, *word);
    PUSH(cx, words, NULL);
    return (char **)words.at;
}

/* The command could leave the terminal to another group, in a mode in which any key ends a line,
 * or with its text concealed. */
static void take_terminal_back(FILE *terminal, const struct termios *modes)
{
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, &before);
    tcsetpgrp(fileno(terminal), getpgrp());
    tcsetattr(fileno(terminal), TCSAFLUSH, modes);
    sigprocmask(SIG_SETMASK, &before, NULL);
    (void)fputs("\033[0m", terminal);
    (void)fflush(terminal);
}

/* When cage-run has ended, so has every process of the run: none is left to answer a question. It
 * also keeps the run from changing the policy's file. */
static bool run_caged(struct ctx *cx, const struct lesson *l, int record, int *status)
{
    const char *self = own_program(cx);
    if (!self)
        return fail(cx, "system", "cannot tell where this program is, and so where cage-run is");
    const char *launcher = path_join(cx, path_parent(cx, self), "cage-run");
    struct termios modes;
    bool restores = l->terminal && tcgetattr(fileno(l->terminal), &modes) == 0;
    pid_t child;
    errno =
        posix_spawn(&child, launcher, NULL, NULL, launch_words(cx, l->options, record), environ);
    if (errno || TEMP_FAILURE_RETRY(waitpid(child, status, 0)) < 0)
        return fail_errno(cx, "cannot run %s", launcher);
    if (restores)
        take_terminal_back(l->terminal, &modes);
    return true;
}

typedef VEC(struct violation) violations;

static bool read_record(struct ctx *cx, int record, const struct facts *facts, violations *all)
{
    size_t length;
    const char *text =
        lseek(record, 0, SEEK_SET) < 0 ? NULL : fd_read_all(cx, record, MOST_BYTES, &length);
    if (!text)
        return fail_errno(cx, "cannot read the run's denials");
    bool has_ended = false;
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        struct violation v;
        if (!violation_parse(cx, "the run's denials", line, (size_t)(end - line), &v))
            return false;
        v.query.interpreter_of = script_reader_for(facts);
        has_ended = v.summary;
        if (!v.summary)
            PUSH(cx, *all, v);
    }
    return has_ended || fail(cx, "system", "the run was not seen to its end, so nothing is asked");
}

static bool names_a_temporary_file(struct ctx *cx, const struct plan *plan,
                                   const amendments *changes)
{
    EACH (change, *changes) {
        const char *path = portable_path(cx, plan, change);
        if (path && *path == '/' &&
            (path_within(path, "/tmp") || path_within(path, plan->facts->host_tmp)))
            return true;
    }
    return false;
}

/* Whether the user wants `changes`, which it fills. */
static bool offer(struct ctx *cx, struct lesson *l, const struct plan *plan,
                  const struct violation *v, amendments *changes)
{
    const char *why = suggest_for(cx, plan, v, changes);
    if (!why && names_a_temporary_file(cx, plan, changes))
        why = "a temporary name does not belong in a policy; move it out of the host's tmp";
    if (why) {
        const char *text =
            format(cx, "left denied: %s %s: %s", v->op, shell_word(cx, v->target), why);
        if (is_new(l, text))
            remark("%s", text);
        return false;
    }
    strings words = {0};
    EACH (change, *changes)
        PUSH(cx, words, suggestion_words(cx, plan->facts, change));
    const char *grant = joined(cx, &words, ", and ");
    if (!changes->n || !is_new(l, grant))
        return false;
    const char *text = format(cx, "denied: %s %s; %s", v->op, shell_word(cx, v->target), grant);
    if (l->terminal)
        return terminal_confirm(l->terminal, printable(cx, format(cx, "cagectl: %s?", text)));
    remark("%s", text);
    return true;
}

static enum outcome grant_one(struct ctx *cx, struct lesson *l, const struct planned *p,
                              const violations *denials)
{
    size_t probes = 0, searches = 0;
    for (size_t i = denials->n; i-- > 0 && searches < MOST_SEARCHES;) {
        const struct violation *v = &denials->at[i];
        if (!l->options->why.all && is_probe(cx, &p->plan, v, false)) {
            probes++;
            continue;
        }
        searches++;
        CTX(brief); /* a search makes many plans */
        amendments changes = {0};
        if (!offer(&brief, l, &p->plan, v, &changes))
            continue;
        cJSON *document = authors_document(cx, p, &l->options->launch);
        if (!document)
            return OUTCOME_ERROR;
        write_suggestions(cx, &p->plan, &changes, document);
        return save_policy(cx, p->source.file, document) ? OUTCOME_GRANTED : OUTCOME_ERROR;
    }
    remark("the command still fails, and no grant is left to offer%s",
           probes ? "; --all also offers what programs usually do without" : "");
    return OUTCOME_STUCK;
}

static enum outcome try_once(struct ctx *cx, struct lesson *l)
{
    struct planned p;
    if (!plan_for_answers(cx, l->options, &p))
        return OUTCOME_ERROR;
    const struct plan *plan = &p.plan;
    if (!p.source.file || plan->gaps || !plan->listener) {
        set_error(cx, "gaps",
                  "learning needs a policy in a file, a host that enforces it, and a seccomp "
                  "listener; see cagectl check");
        return OUTCOME_ERROR;
    }
    const bool *accept = plan->policy->accept;
    if (accept[ACCEPT_DROP_PROTECT] || accept[ACCEPT_START_SNAPSHOT] || accept[ACCEPT_NO_CLEANUP]) {
        set_error(cx, "usage",
                  "with drop-protect, start-snapshot or no-cleanup accepted, the command might "
                  "change the policy or answer for you; learn without them");
        return OUTCOME_ERROR;
    }
    OWNED int record = memfd_create("denials", 0);
    if (record < 0) {
        set_system_error(cx, "cannot keep the run's denials");
        return OUTCOME_ERROR;
    }
    int status;
    violations denials = {0};
    if (!run_caged(cx, l, record, &status))
        return OUTCOME_ERROR;
    if (status == 0)
        return OUTCOME_WORKS;
    if (!read_record(cx, record, plan->facts, &denials))
        return OUTCOME_ERROR;
    return grant_one(cx, l, &p, &denials);
}

enum answer cagectl_learn(struct ctx *cx, struct cagectl_options *options)
{
    struct lesson lesson = {cx, options, NULL, {0}};
    if (!options->launch.command || options->launch.policy_fd >= 0 || options->json)
        return bad_input(cx, "usage",
                         "usage: cagectl learn [OPTION...] POLICY -- COMMAND [ARG...]");
    if (inside_a_run())
        return bad_input(cx, "nested", "a run cannot widen a policy; learn outside the cage");
    if (!options->yes && !(lesson.terminal = terminal_open(cx)))
        return ANSWER_BAD_INPUT;
    const char *name = options->operands.at[0];
    if (!begin_policy(cx, options, path_join(cx, options->launch.cwd, name)))
        return ANSWER_BAD_INPUT;
    for (int run = 0; run < MOST_RUNS; run++) {
        CTX(brief);
        switch (try_once(&brief, &lesson)) {
        case OUTCOME_WORKS:
            remark("the command works with %s", name);
            return ANSWER_YES;
        case OUTCOME_STUCK:
            return ANSWER_NO;
        case OUTCOME_ERROR:
            return bad_input(cx, format(cx, "%s", brief.error.code), "%s", brief.error.message);
        case OUTCOME_GRANTED:
            break;
        }
    }
    remark("stopped after %d runs; grant folders instead of files, and learn again", MOST_RUNS);
    return ANSWER_NO;
}
