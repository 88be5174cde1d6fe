#include "cagectl/answers/withhold.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/plan.h"
#include "rules/handoff.h"
#include "rules/may.h"
#include "rules/table.h"

#include <fnmatch.h>

enum { MOST_ENTRIES = 10000 }; /* that are searched for code */

static const char *const tool_folder_variables[] = {
    "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"};

/* Patterns for an entry of a home. */
static const char *const tool_folder_names[] = {".*", "Library", "snap"};

/* Patterns for the name of a file or folder that a runtime loads code from. */
static const char *const code_names[] = {
    "__pycache__", "site-packages", "dist-packages", "node_modules", "*.py",        "*.pyc",
    "*.pth",       "*.js",          "*.[cm]js",      "*.ts",         "*.[cm]ts",    "*.node",
    "*.wasm",      "*.rb",          "*.p[lm]",       "*.php",        "*.lua",       "*.sh",
    "*.jar",       "*.class",       "*.dll",         "*.so",         "*.so.[0-9]*", "*.dylib"};

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static const char *on_host(struct ctx *cx, const struct plan *plan, const char *path)
{
    return real_path(cx, plan->facts->view, path);
}

/* The entries of a home can be links, as to a repository of dotfiles. */
static void add_tool_folders_of(struct ctx *cx, const struct plan *plan, const char *home,
                                strings *folders)
{
    folder_entries entries = plan->facts->view->list(cx, on_host(cx, plan, home), SIZE_MAX);
    EACH (entry, entries)
        if (matches_any(entry->name, tool_folder_names, COUNT(tool_folder_names)))
            PUSH(cx, *folders, on_host(cx, plan, path_join(cx, home, entry->name)));
}

/* Where tools keep their settings and state. The secrets class knows only some of the tokens there.
 * A workspace that lies in such a folder is the user's own choice. */
static bool overlaps_tool_folder(struct ctx *cx, const struct plan *plan, const char *path)
{
    strings folders = {0};
    if (plan->facts->home)
        add_tool_folders_of(cx, plan, plan->facts->home, &folders);
    EACH_OF (name, tool_folder_variables) {
        const char *value = environment_value(plan->facts->environment, *name);
        if (value && *value == '/')
            PUSH(cx, folders, on_host(cx, plan, value));
    }
    const char *workspace = plan->policy->workspace;
    if (workspace)
        workspace = on_host(cx, plan, workspace);
    EACH (folder, folders) {
        if (workspace && path_within(path, workspace) && path_below(workspace, *folder))
            continue;
        if (paths_overlap(path, *folder))
            return true;
    }
    return false;
}

static const char *secret_below(const struct plan *plan, const char *folder)
{
    struct rule_range below = rules_below(&plan->rules, folder);
    EACH (rule, below)
        if (rule->effect == EFFECT_DENY && rule->class == CLASS_SECRETS)
            return rule->path;
    return NULL;
}

static const char *risk_to_tokens(struct ctx *cx, const struct plan *plan, const char *path,
                                  struct node node)
{
    const char *secret = secret_below(plan, path);
    if (secret)
        return format(cx, "is where tools keep tokens, such as %s", secret);
    if (node.type == NODE_FOLDER && overlaps_tool_folder(cx, plan, path))
        return "is where tools keep their settings and tokens";
    if (node.type == NODE_FILE && !node.public && overlaps_tool_folder(cx, plan, path))
        return "is a private file among the settings of tools, and may hold a token";
    return NULL;
}

static bool is_code_name(const char *name)
{
    return matches_any(name, code_names, COUNT(code_names));
}

static bool passes_code_name(struct ctx *cx, const char *path)
{
    for (; !streq(path, "/"); path = path_parent(cx, path))
        if (is_code_name(path_name(path)))
            return true;
    return false;
}

static bool overlaps_programs(struct ctx *cx, const struct plan *plan, const char *path)
{
    const struct rule *over = allow_over(&plan->rules, path, MAY_EXEC);
    if (over && over->origin.kind == ORIGIN_BASE)
        return true;
    EACH (rule, plan->policy->rules)
        if (rule->kind == RULE_EXEC && paths_overlap(path, on_host(cx, plan, rule->path)))
            return true;
    const char *search = environment_value(plan->facts->environment, "PATH");
    while (search && *search) {
        size_t length = strcspn(search, ":");
        if (*search == '/' && paths_overlap(path, on_host(cx, plan, substring(cx, search, length))))
            return true;
        search += length + strspn(search + length, ":");
    }
    return false;
}

/* A denial does not say which script an interpreter was running, so any code counts. */
static const char *search_for_code(struct ctx *cx, const struct view *view, const char *top)
{
    strings folders = {0};
    size_t seen = 0;
    PUSH(cx, folders, top);
    for (size_t i = 0; i < folders.n; i++) {
        folder_entries entries = view->list(cx, folders.at[i], MOST_ENTRIES + 1);
        EACH (entry, entries) {
            const char *path = path_join(cx, folders.at[i], entry->name);
            if (is_code_name(entry->name))
                return format(cx, "holds code, such as %s", path);
            if (++seen > MOST_ENTRIES)
                return "is too large to search for code";
            if (entry->type == NODE_FOLDER)
                PUSH(cx, folders, path);
        }
    }
    return NULL;
}

static const char *risk_of_writing(struct ctx *cx, const struct plan *plan,
                                   const struct query *query, const char *path, struct node node)
{
    if (node.type == NODE_DEVICE)
        return "is a device";
    if (passes_handoff_name(path) || path_within(path, "/usr") || path_within(path, "/etc"))
        return "holds what runs outside the cage";
    if (query->program && path_within(query->program, path))
        return "holds the program's own code";
    if (overlaps_programs(cx, plan, path))
        return "holds programs";
    if (passes_code_name(cx, path))
        return "is code, or part of a package";
    if (node.type == NODE_FOLDER)
        return search_for_code(cx, plan->facts->view, path);
    return NULL;
}

const char *reason_to_withhold(struct ctx *cx, const struct plan *plan, const struct query *query,
                               const char *path)
{
    struct node node = plan->facts->view->look(path);
    const char *risk = risk_to_tokens(cx, plan, path, node);
    if (risk)
        return risk;
    if (query->right == MAY_WRITE)
        return risk_of_writing(cx, plan, query, path, node);
    if (node.type == NODE_FOLDER)
        return "was only listed or looked at, and a grant would open all that is in it";
    return NULL;
}
