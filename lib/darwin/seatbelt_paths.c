/* The profile's rules on paths. Seatbelt's literal and subpath filters ignore case on a volume that
 * does, which the canary checks. Reports on its regexes differ, so ours spell out both cases. */
#include "base/path.h"
#include "base/text.h"
#include "darwin/sbpl.h"
#include "rules/globs.h"
#include "rules/handoff.h"
#include "rules/lists.h"
#include "rules/may.h"
#include "rules/table.h"

#define CHANGE_ENTRY "file-write-create file-write-unlink"
#define NO_PLAIN_FILE "(require-not (vnode-type REGULAR-FILE))"

/* A rule on a family such as file-write* yields to one on a member, whatever their order. So a
 * denial names every operation just as the grant did. */
static const char *operations(const struct profile *p, enum right right)
{
    bool maps_readable = p->plan->policy->map_exec == MAP_READABLE;
    const char *const names[] = {
        [MAY_READ] = maps_readable ? "file-read-data file-read-xattr file-clone file-map-executable"
                                   : "file-read-data file-read-xattr file-clone",
        [MAY_WRITE] = "file-write* file-write-data file-link network-bind network-inbound",
        [MAY_EXEC] = maps_readable ? "process-exec*" : "process-exec* file-map-executable",
        [MAY_CONNECT] = "network-outbound"};
    return names[right];
}

static const char *all_operations(const struct profile *p, unsigned rights)
{
    strings names = {0};
    for (enum right right = MAY_READ; right <= MAY_CONNECT; right <<= 1)
        if (rights & right)
            PUSH(p->cx, names, operations(p, right));
    return joined(p->cx, &names, " ");
}

static const char *exactly(struct ctx *cx, const struct rule *rule)
{
    return sbpl_filter(cx, rule->literal ? "literal" : "subpath", rule->path);
}

static const char *unless(struct ctx *cx, const char *filter)
{
    return format(cx, "(require-not %s)", filter);
}

/* `words` say what it matches, as a regex that spells out both cases is hard to read. */
static void add_regex(struct ctx *cx, strings *filters, const char *regex, const char *words)
{
    PUSH(cx, *filters,
         format(cx, "%s ; %s", sbpl_filter(cx, "regex", regex), printable(cx, words)));
}

/* For a name of places.txt, in which a "*" is any text. */
static const char *regex_of_listed(struct ctx *cx, const char *name)
{
    const char *star = strchr(name, '*');
    if (!star)
        return regex_of_text(cx, name);
    return format(cx, "%s[^/]*%s", regex_of_text(cx, substring(cx, name, (size_t)(star - name))),
                  regex_of_text(cx, star + 1));
}

typedef const char *(*name_writer)(struct ctx *cx, const char *name);

static const char *any_of(struct ctx *cx, const strings *names, name_writer regex_of)
{
    strings regexes = {0};
    EACH (name, *names)
        PUSH(cx, regexes, regex_of(cx, *name));
    return format(cx, regexes.n == 1 ? "%s" : "(%s)", joined(cx, &regexes, "|"));
}

static const char *regex_of_folder(struct ctx *cx, const char *folder)
{
    return format(cx, "%s/", regex_of_text(cx, folder));
}

/* A volume takes a sharp s for "ss", and a path filter may not. That matters for a name that a run
 * could make: the last one, or one that is missing. */
static bool has_sharp_s_spelling(const struct profile *p, const char *path)
{
    if (!strcasestr(path, "ss"))
        return false;
    const char *existing = nearest_existing(p->cx, p->plan->facts->view, path_parent(p->cx, path));
    return strcasestr(path + strlen(existing), "ss") != NULL;
}

static void add_path(const struct profile *p, strings *filters, const char *path, bool literal)
{
    struct ctx *cx = p->cx;
    if (has_sharp_s_spelling(p, path))
        add_regex(cx, filters,
                  format(cx, "^%s%s", regex_of_text(cx, path), literal ? "$" : AND_BELOW), path);
    else
        PUSH(cx, *filters, sbpl_filter(cx, literal ? "literal" : "subpath", path));
}

/* For a tree of places.txt, whose last name may hold a "*". */
static void add_listed_tree(const struct profile *p, strings *filters, const char *path)
{
    struct ctx *cx = p->cx;
    const char *name = path_name(path);
    if (!strchr(name, '*')) {
        add_path(p, filters, path, false);
        return;
    }
    add_regex(cx, filters,
              format(cx, "^%s%s" AND_BELOW, regex_of_folder(cx, path_parent(cx, path)),
                     regex_of_listed(cx, name)),
              path);
}

static strings exact_paths(const struct profile *p, const strings *paths)
{
    strings filters = {0};
    EACH (path, *paths)
        add_path(p, &filters, *path, true);
    return filters;
}

/* `path` and the folders above it, where the run could otherwise change them. */
static void add_with_ancestors(const struct profile *p, strings *paths, const char *path)
{
    for (; !streq(path, "/"); path = path_parent(p->cx, path))
        if (allow_over(&p->plan->rules, path, MAY_WRITE))
            strings_add_once(p->cx, paths, path);
}

static bool is_within_any_case(const char *path, const char *folder)
{
    if (streq(folder, "/"))
        return true;
    size_t length = strlen(folder);
    if (strncasecmp(path, folder, length) != 0)
        return false;
    return path[length] == '/' || path[length] == '\0';
}

/* The rights that are granted at, above or below `path`. The default denies the others. */
static unsigned rights_reaching(const struct profile *p, const char *path)
{
    unsigned rights = 0;
    EACH (grant, p->grants) {
        bool below = is_within_any_case(grant->path, path);
        bool above = !grant->literal && is_within_any_case(path, grant->path);
        if (below || above)
            rights |= grant->rights;
    }
    return rights;
}

/* Where a class does not hold. */
static strings exemptions(const struct profile *p, enum deny_class class, bool in_tmp)
{
    strings conditions = {0};
    EACH (rule, p->plan->rules.table)
        if ((rule->effect == EFFECT_WAIVE && rule->class == class) ||
            (rule->effect == EFFECT_SCRATCH && in_tmp))
            PUSH(p->cx, conditions, unless(p->cx, exactly(p->cx, rule)));
    return conditions;
}

/* A grant does not reach through a barrier or into the tmp. */
static const char *granted(const struct profile *p, const struct rule *rule)
{
    struct ctx *cx = p->cx;
    const char *filter = exactly(cx, rule);
    if (rule->literal)
        return filter;
    strings exceptions = {0};
    struct rule_range below = rules_below(&p->plan->rules, rule->path);
    EACH (inner, below)
        if (inner->effect == EFFECT_BARRIER || inner->effect == EFFECT_SCRATCH)
            PUSH(cx, exceptions, unless(cx, exactly(cx, inner)));
    if (!exceptions.n)
        return filter;
    return format(cx, "(require-all %s %s)", filter, joined(cx, &exceptions, " "));
}

void write_allows(struct profile *p)
{
    strings devices = {0};
    for (enum right right = MAY_READ; right <= MAY_CONNECT; right <<= 1) {
        strings filters = {0};
        EACH (rule, p->plan->rules.table) {
            if ((rule->effect != EFFECT_ALLOW && rule->effect != EFFECT_SCRATCH) ||
                !(rule->rights & right))
                continue;
            if (right == MAY_WRITE && rule->direct)
                PUSH(p->cx, devices, granted(p, rule));
            else
                PUSH(p->cx, filters, granted(p, rule));
        }
        sbpl_rule(p, "allow", operations(p, right), filters);
    }
    sbpl_rule(p, "allow", "file-write-data", devices);
}

static const char *regex_of_names(struct ctx *cx, const struct glob *glob, size_t count)
{
    const char *regex = format(cx, "^%s", regex_of_text(cx, glob->root));
    for (size_t i = 0; i < count; i++) {
        if (streq(glob->names.at[i].text, "**"))
            regex = format(cx, "%s" ANY_FOLDERS, regex);
        else
            regex = format(cx, "%s/%s", regex, regex_of_pattern(cx, glob->names.at[i].text));
    }
    return regex;
}

static bool has_writable_tree(const struct profile *p)
{
    EACH (rule, p->plan->rules.table)
        if (is_writable_tree(rule))
            return true;
    return false;
}

/* The class's socket patterns that a grant of `right` reaches. */
static strings socket_filters(const struct profile *p, enum deny_class class, enum right right)
{
    struct ctx *cx = p->cx;
    strings filters = {0};
    EACH (rule, p->plan->rules.socket_patterns) {
        if (rule->class != class)
            continue;
        const char *name_anywhere = after(rule->path, "*/");
        if (name_anywhere) {
            if (rights_reaching(p, "/") & right)
                add_regex(cx, &filters, format(cx, "/%s$", regex_of_pattern(cx, name_anywhere)),
                          rule->path);
            continue;
        }
        struct glob glob = glob_split(cx, rule->path);
        if (rights_reaching(p, glob.root) & right)
            add_regex(cx, &filters,
                      format(cx, "%s" AND_BELOW, regex_of_names(cx, &glob, glob.names.n)),
                      rule->path);
    }
    return filters;
}

static void write_socket_patterns(struct profile *p, enum deny_class class)
{
    strings conditions = exemptions(p, class, true);
    sbpl_deny_if(p, operations(p, MAY_CONNECT), socket_filters(p, class, MAY_CONNECT), conditions);
    if (!has_writable_tree(p))
        return;
    PUSH(p->cx, conditions, "(require-any (vnode-type SOCKET) (vnode-type DIRECTORY))");
    sbpl_deny_if(p, operations(p, MAY_WRITE), socket_filters(p, class, MAY_WRITE), conditions);
}

/* The policy's own denials are always written, because the profile also allows a few paths that
 * are in no rule. */
void write_denials(struct profile *p, enum deny_class class)
{
    strings by_rights[MAY_ALL + 1] = {0};
    EACH (rule, p->plan->rules.table) {
        if (rule->effect != EFFECT_DENY || rule->class != class)
            continue;
        bool is_pattern =
            class != CLASS_NONE && !rule->literal && strchr(path_name(rule->path), '*');
        const char *fixed_part = is_pattern ? path_parent(p->cx, rule->path) : rule->path;
        unsigned rights = rule->rights;
        if (class != CLASS_NONE)
            rights &= rights_reaching(p, fixed_part);
        if (!rights)
            continue;
        if (is_pattern)
            add_listed_tree(p, &by_rights[rights], rule->path);
        else
            add_path(p, &by_rights[rights], rule->path, rule->literal);
    }
    for (unsigned rights = 1; rights <= MAY_ALL; rights++)
        if (by_rights[rights].n)
            sbpl_deny_if(p, all_operations(p, rights), by_rights[rights],
                         exemptions(p, class, true));
    write_socket_patterns(p, class);
}

void write_globs(struct profile *p)
{
    struct ctx *cx = p->cx;
    strings no_plain_file = {0};
    PUSH(cx, no_plain_file, NO_PLAIN_FILE);
    EACH (glob, p->plan->rules.globs) {
        if (!glob->sound)
            continue;
        strings matches = {0}, ancestors = {0};
        add_regex(cx, &matches, format(cx, "%s" AND_BELOW, regex_of_names(cx, glob, glob->names.n)),
                  glob->rule.path);
        for (size_t count = 1; count < glob->names.n && !glob_floats(glob); count++)
            add_regex(cx, &ancestors, format(cx, "%s$", regex_of_names(cx, glob, count)),
                      "a folder above a match");
        sbpl_rule(p, "deny", all_operations(p, glob->rule.rights), matches);
        sbpl_deny_if(p, CHANGE_ENTRY, ancestors, no_plain_file);
    }
}

struct names {
    strings inside;   /* HANDOFF_INSIDE */
    strings prefixes; /* HANDOFF_PREFIX */
    strings near;     /* HANDOFF_NEAR */
};

static strings strings_of(struct ctx *cx, const char *const *list)
{
    strings all = {0};
    for (; *list; list++)
        PUSH(cx, all, *list);
    return all;
}

static void add_gitdir(struct ctx *cx, struct names *names, const char *gitdir, const char *words)
{
    strings listed = strings_of(cx, gitdir_names);
    const char *own = any_of(cx, &listed, regex_of_text);
    const char *nested_gitdirs =
        format(cx, "/(%s|%s)", regex_of_text(cx, "modules"), regex_of_text(cx, "worktrees"));
    add_regex(cx, &names->inside,
              format(cx, "%s(%s" ANY_FOLDERS ")?/%s" AND_BELOW, gitdir, nested_gitdirs, own),
              format(cx, "hooks and settings in %s", words));
    add_regex(cx, &names->prefixes, format(cx, "%s(%s)?$", gitdir, nested_gitdirs), words);
    add_regex(cx, &names->near, format(cx, "%s%s/", gitdir, nested_gitdirs), words);
}

static void add_if_inside(const struct profile *p, struct names *names, const char *top,
                          const char *path)
{
    if (path_within(path, top) && handoff_at(p->cx, &p->plan->rules, path) == HANDOFF_INSIDE)
        add_listed_tree(p, &names->inside, path);
}

/* A tree may itself be in a git folder, or on the way to a name. */
static void add_names_from_above(const struct profile *p, struct names *names, const char *top)
{
    struct ctx *cx = p->cx;
    add_if_inside(p, names, top, path_join(cx, top, "HEAD"));
    for (const char *const *name = handoff_names; *name; name++) {
        const char *above = top;
        for (const char *slash = *name; (slash = strchr(slash + 1, '/'));) {
            above = path_parent(cx, above);
            add_if_inside(p, names, top, path_join(cx, above, *name));
        }
    }
}

/* A profile cannot tell mkdir from moving a full folder into place, so both are denied. */
static void write_names(struct profile *p, const struct names *names)
{
    strings conditions = exemptions(p, CLASS_TRUST_HANDOFF, false);
    sbpl_deny_if(p, operations(p, MAY_WRITE), names->inside, conditions);
    sbpl_deny_if(p, CHANGE_ENTRY, names->prefixes, conditions);
    PUSH(p->cx, conditions, NO_PLAIN_FILE);
    sbpl_deny_if(p, CHANGE_ENTRY, names->near, conditions);
}

/* The names of places.txt, written once however many trees there are. HEAD is an ordinary name in
 * a git folder, so it is denied only under the conditions `outside_git`. */
static void write_project_names(struct profile *p, const strings *tops, strings outside_git)
{
    struct ctx *cx = p->cx;
    strings whole = {0}, first = {0}, plain = strings_of(cx, plain_file_names);
    for (const char *const *name = handoff_names; *name; name++) {
        if (!streq(*name, "HEAD"))
            PUSH(cx, whole, *name);
        for (const char *slash = *name; (slash = strchr(slash + 1, '/'));) {
            const char *first_part = substring(cx, *name, (size_t)(slash - *name));
            if (!strings_have(&plain, first_part))
                strings_add_once(cx, &first, first_part);
        }
    }
    const char *below = format(cx, "^%s([^/]+/)*", any_of(cx, tops, regex_of_folder));
    struct names names = {0};
    add_regex(cx, &names.inside,
              format(cx, "%s%s" AND_BELOW, below, any_of(cx, &whole, regex_of_listed)),
              format(cx, "the handoff names in %s", joined(cx, tops, ", ")));
    add_regex(cx, &names.prefixes, format(cx, "%s%s$", below, any_of(cx, &first, regex_of_text)),
              "their first parts");
    add_regex(cx, &names.near, format(cx, "%s%s$", below, any_of(cx, &plain, regex_of_listed)),
              joined(cx, &plain, ", "));
    EACH (top, *tops)
        add_names_from_above(p, &names, *top);
    write_names(p, &names);

    strings heads = {0};
    add_regex(cx, &heads, format(cx, "%s%s" AND_BELOW, below, regex_of_text(cx, "HEAD")), "HEAD");
    sbpl_deny_if(p, operations(p, MAY_WRITE), heads, outside_git);
}

void write_handoff_names(struct profile *p)
{
    struct ctx *cx = p->cx;
    struct names git = {0};
    strings tops = {0}, outside_git = exemptions(p, CLASS_TRUST_HANDOFF, false);
    const char *dot_git = regex_of_text(cx, "/.git");
    EACH (rule, p->plan->rules.table) {
        if (is_writable_tree(rule)) /* even a file, which a folder could replace */
            strings_add_once(cx, &tops, rule->path);
        if (rule->effect != EFFECT_GITDIR)
            continue;
        if (!streq(path_name(rule->path), ".git"))
            add_gitdir(cx, &git, format(cx, "^%s", regex_of_text(cx, rule->path)), rule->path);
        PUSH(cx, outside_git, unless(cx, exactly(cx, rule)));
    }
    if (!tops.n)
        return;
    /* In the tmp too, through which a whole repository could be moved. */
    if (p->plan->tmp)
        strings_add_once(cx, &tops, p->plan->tmp);
    add_regex(cx, &git.inside, format(cx, "%s$", dot_git), ".git");
    add_gitdir(cx, &git, dot_git, ".git");
    write_names(p, &git);
    PUSH(cx, outside_git, unless(cx, sbpl_filter(cx, "regex", format(cx, "%s/", dot_git))));
    write_project_names(p, &tops, outside_git);
}

void write_anchors(struct profile *p)
{
    struct ctx *cx = p->cx;
    const struct plan *plan = p->plan;
    strings tops = {0}, denied = {0}, pinned = {0}, allowed = {0};
    EACH (rule, plan->rules.table) {
        const char *parent = path_parent(cx, rule->path);
        bool writable = is_writable_tree(rule);
        if (rule->effect == EFFECT_SCRATCH ||
            (writable && !allow_over(&plan->rules, parent, MAY_WRITE)))
            PUSH(cx, tops, rule->path);
        if (rule->effect == EFFECT_DENY && !plan->rules.waived[rule->class]) {
            add_with_ancestors(p, &denied, parent);
            add_with_ancestors(p, &pinned, parent);
        }
        if (writable || rule->effect == EFFECT_SCRATCH)
            add_with_ancestors(p, &pinned, rule->path);
        if (rule->effect == EFFECT_ALLOW || rule->effect == EFFECT_ANCHOR)
            add_with_ancestors(p, &allowed, rule->path);
    }
    sbpl_rule(p, "deny", CHANGE_ENTRY, exact_paths(p, &tops));
    sbpl_rule(p, "deny", "file-write-create", exact_paths(p, &denied));
    if (plan->rules.waived[CLASS_RENAME_ANCHORS])
        return;
    strings conditions = exemptions(p, CLASS_RENAME_ANCHORS, false);
    PUSH(cx, conditions, NO_PLAIN_FILE);
    sbpl_deny_if(p, "file-write-unlink", exact_paths(p, &pinned), conditions);
    sbpl_deny_if(p, "file-write-create", exact_paths(p, &allowed), conditions);
}
