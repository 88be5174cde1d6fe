#include "launch/approval.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/plain.h"
#include "base/text.h"
#include "launch/approval_client.h"
#include "launch/command.h"
#include "launch/state_folder.h"
#include "policy/compare.h"
#include "rules/store_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* No shell expands the "~" in an MCP client's settings. */
static const char *given_path(struct ctx *cx, const struct options *options, const char *home,
                              const char *path)
{
    return path_clean(cx, path_join(cx, options->cwd, path_expand(cx, home, path)));
}

const char *approval_store(struct ctx *cx, const struct options *options, const char *home)
{
    if (options->approval.store)
        return real_path(cx, &host_view, given_path(cx, options, home, options->approval.store));
    const char *folder = state_folder(cx, home);
    if (folder)
        return real_path(cx, &host_view, path_join(cx, folder, "permissions.json"));
    set_error(cx, "usage", "there is no home for the store; set HOME, or add --permission-store");
    return NULL;
}

static void note(struct ctx *cx, strings *paths, const char *path)
{
    if (path && !strings_have(paths, path))
        PUSH(cx, *paths, path);
}

/* The default folders that a write rule of the policy could reach. */
static strings default_folders(struct ctx *cx, const struct policy *bound,
                               const struct facts *facts)
{
    strings folders = {0};
    EACH (rule, bound->rules) {
        if (rule->kind != RULE_WRITE)
            continue;
        note(cx, &folders, state_folder(cx, facts->home));
        note(cx, &folders, state_folder_in(cx, facts->home));
        /* Another launch may have another HOME. */
        EACH (other, facts->homes)
            if (paths_overlap(*other, rule->path))
                note(cx, &folders, state_folder_in(cx, *other));
    }
    return folders;
}

/* A store that is a link has its other files beside the target. */
static void note_store(struct ctx *cx, strings *paths, const char *store)
{
    note(cx, paths, store);
    const char *real = real_path(cx, &host_view, store);
    for (enum store_file which = 0; which < STORE_FILES; which++)
        note(cx, paths, store_file(cx, real, which));
}

struct approval approval_begin(struct ctx *cx, const struct prepared *asked)
{
    const struct options *options = asked->options;
    const struct facts *facts = &asked->facts;
    struct approval a = {0};
    strings folders = default_folders(cx, &asked->bound, facts);
    EACH (folder, folders) {
        note(cx, &a.store_files, *folder);
        const char *store = path_join(cx, *folder, "permissions.json");
        if (host_view.look(store).type == NODE_LINK)
            note_store(cx, &a.store_files, store);
    }
    if (options->approval.store)
        note_store(cx, &a.store_files,
                   given_path(cx, options, facts->home, options->approval.store));
    EACH (path, facts->own_files)
        PUSH(cx, a.own_files, *path);
    EACH (path, a.store_files)
        PUSH(cx, a.own_files, *path);
    return a;
}

/* The first that could be run bare. Which are granted is known only once one is approved. */
static const char *find_program(struct ctx *cx, const struct options *options,
                                const struct policy *bound, const char *cwd)
{
    const char *name = *options->command, *found = options->approval.executable;
    strings candidates = command_candidates(cx, bound, cwd, found ? found : name);
    EACH (path, candidates)
        if (access(path_join(cx, cwd, *path), X_OK) == 0)
            return *path;
    if (candidates.n)
        set_error(cx, "not-executable", "%s: %s; check its mode", *candidates.at, strerror(errno));
    else
        set_error(cx, "not-found", "%s: command not found; check its name and PATH", name);
    return NULL;
}

bool approval_hold_files(struct ctx *cx, const struct prepared *asked, struct approval *a,
                         struct invocation *invocation)
{
    const struct options *options = asked->options;
    const struct facts *facts = &asked->facts;
    a->program = find_program(cx, options, &asked->bound, facts->cwd);
    if (!a->program || !file_hold(cx, path_join(cx, facts->cwd, a->program), &a->executable))
        return false;
    /* Build tools link binaries, and the kernel lets no name of a running one be written. */
    if (!a->executable.native || !a->executable.linked)
        PUSH(cx, a->own_files, a->executable.path);

    *invocation = (struct invocation){options->approval.tool_id, options->approval.tool_version,
                                      a->executable, .manifest.fd = -1};
    for (char **word = options->command; *word; word++)
        PUSH(cx, invocation->arguments, *word);
    EACH (fd, options->keep)
        PUSH(cx, invocation->kept, *fd);
    if (!options->approval.manifest)
        return true;
    const char *path = given_path(cx, options, facts->home, options->approval.manifest);
    PUSH(cx, a->own_files, path);
    return file_hold(cx, path, &invocation->manifest);
}

bool approval_read_grants(struct ctx *cx, const struct options *options, struct approval *a,
                          struct passed_grants *grants)
{
    *grants = (struct passed_grants){0};
    int fd = options->approval.grant_fd;
    if (fd < 0)
        return true;
    grants->name = format(cx, "--grant-fd %d", fd);
    grants->bytes = fd_read_all(cx, fd, STORE_MAX_BYTES, &grants->length);
    if (!grants->bytes)
        return fail(cx, "bad-grant", "cannot read %s: %s", grants->name, strerror(errno));
    struct facts found = {0};
    protect_descriptor(cx, &found, fd);
    EACH (path, found.own_files)
        PUSH(cx, a->own_files, *path);
    close(fd);
    return reserve_standard_streams(cx);
}

static bool check_no_request_options(struct ctx *cx, const struct options *options)
{
    if (options->approval.tool_id || options->approval.tool_version || options->approval.manifest)
        return fail(cx, "usage",
                    "--tool-id, --tool-version and --manifest check nothing by themselves; add "
                    "--require-approval");
    return true;
}

static bool ask(struct ctx *cx, const struct prepared *asked, struct approval *a,
                struct policy *approved)
{
    const struct options *options = asked->options;
    const struct facts *facts = &asked->facts;
    struct approval_question question = {.policy = asked->bound,
                                         .facts = *facts,
                                         .store = approval_store(cx, options, facts->home),
                                         .written = {options->cwd, options->approval.words,
                                                     options->policy_file, options->policy_fd,
                                                     .has_preset = options->presets.n > 0}};
    if (!question.store && options->approval.grant_fd < 0)
        return false;
    if (!approval_read_grants(cx, options, a, &question.grants))
        return false;
    if (!approval_hold_files(cx, asked, a, &question.invocation))
        return false;
    question.facts.own_files = a->own_files;

    struct approval_answer answer;
    if (!ask_permit_helper(cx, question, &answer))
        return false;
    *approved = answer.policy;
    a->id = answer.id;
    a->digest = answer.digest;
    a->paths = answer.paths;
    return true;
}

bool approval_decide(struct ctx *cx, const struct prepared *asked, struct prepared *approved,
                     struct approval *a)
{
    const struct options *options = asked->options;
    *approved = *asked;
    *a = approval_begin(cx, asked);
    if (wants_approval(options)) {
        if (is_plain_launcher || !ask(cx, asked, a, &approved->bound))
            return false;
    } else if (!check_no_request_options(cx, options)) {
        return false;
    }
    approved->facts.own_files = a->own_files;
    return true;
}

/* Without the guard, a mount holds only over a folder that exists. No "accept" waives this. */
static bool check_store(struct ctx *cx, const struct plan *plan, const char *path)
{
    const char *real = real_path(cx, &host_view, path);
    if (plan->snapshot && host_view.look(real).type == NODE_FOLDER)
        return true;
    EACH (rule, plan->rules.table) {
        if (rule->effect != EFFECT_ALLOW || !(rule->rights & MAY_WRITE))
            continue;
        if (path_within(real, rule->path) || path_within(path, rule->path))
            return fail(cx, "bad-store",
                        "this host cannot keep the command from writing the permission store at "
                        "%s; grant writing to less than %s",
                        path, rule->path);
    }
    return true;
}

static int rule_order(const void *left, const void *right)
{
    const struct path_rule *a = left, *b = right;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    return a->match != b->match ? (int)a->match - (int)b->match : strcmp(a->path, b->path);
}

static bool is_approved(const struct approval *a, const struct path_rule *rule)
{
    /* Nearly always the list has that very rule. A search that misses it only costs time. */
    if (a->paths.n && bsearch(rule, a->paths.at, a->paths.n, sizeof *rule, rule_order))
        return true;
    EACH (approved, a->paths)
        if (approved->kind == rule->kind && path_rule_covers(approved, rule))
            return true;
    return false;
}

/* `planned` is where a rule led when the plan was made. It has the very strings of that rule's
 * origin, so a base's rules, which no policy wrote, match none. */
static bool check_planned(struct ctx *cx, const struct policy *policy, const struct approval *a,
                          const struct rule *planned)
{
    EACH (written, policy->rules) {
        if (written->origin.key != planned->origin.key ||
            written->origin.layer != planned->origin.layer)
            continue;
        struct path_rule now = {written->kind, planned->literal ? MATCH_LITERAL : MATCH_TREE,
                                .path = planned->path};
        if (!is_approved(a, &now))
            return fail(cx, "approval-required",
                        "%s now leads to %s, which is not approved; name that path itself",
                        written->path, planned->path);
    }
    return true;
}

bool approval_check_plan(struct ctx *cx, const struct plan *plan, const struct approval *a)
{
    if (!plan->guard && !plan->facts->macos)
        EACH (path, a->store_files)
            if (!check_store(cx, plan, *path))
                return false;
    if (is_plain_launcher || !a->program)
        return true;
    EACH (rule, plan->rules.table)
        if (rule->effect == EFFECT_ALLOW && !check_planned(cx, plan->policy, a, rule))
            return false;
    return true;
}

/* By its name again: on T1 the descriptor that is held belongs to the host's mounts. */
int approval_open_program(struct ctx *cx, const struct approval *a)
{
    OWNED int fd = open(a->program, O_PATH | O_CLOEXEC);
    if (fd >= 0 && file_is_unchanged(cx, &a->executable, a->digest, fd))
        return fd_take(&fd);
    set_error(cx, "approval-required", "%s changed while it was being started; start it again",
              a->program);
    return -1;
}
