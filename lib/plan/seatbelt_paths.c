/* The profile's rules on paths. What they allow is spelled exactly, and what they deny matches in
 * any case, so a wrong spelling never gives more. */
#include "plan/sbpl.h"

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

/* `words` say what it matches, as a regex that is blind to case is hard to read. */
static void add_regex(struct ctx *cx, strings *filters, const char *regex, const char *words)
{
    PUSH(cx, *filters,
         format(cx, "%s ; %s", sbpl_filter(cx, "regex", regex), printable(cx, words)));
}

static void add_path(struct ctx *cx, strings *filters, const char *path, bool literal)
{
    const char *regex = literal && streq(path, "/") ? "/" : regex_of_text(cx, path);
    add_regex(cx, filters, format(cx, "^%s%s", regex, literal ? "$" : AND_BELOW), path);
}

/* Where a class does not hold. */
static strings exemptions(const struct profile *p, enum deny_class class, bool in_tmp)
{
    strings conditions = {0};
    EACH (rule, p->plan->rules)
        if ((rule->effect == EFFECT_WAIVE && rule->class == class) ||
            (rule->effect == EFFECT_SCRATCH && in_tmp))
            PUSH(p->cx, conditions, unless(p->cx, exactly(p->cx, rule)));
    return conditions;
}

static const char *granted(const struct profile *p, const struct rule *rule)
{
    struct ctx *cx = p->cx;
    const char *filter = exactly(cx, rule), *barred = "";
    struct rule_range below = rules_below(p->plan, rule->path);
    EACH (inner, below)
        if (!rule->literal && (inner->effect == EFFECT_BARRIER || inner->effect == EFFECT_SCRATCH))
            barred = format(cx, "%s %s", barred, unless(cx, exactly(cx, inner)));
    return *barred ? format(cx, "(require-all %s%s)", filter, barred) : filter;
}

void write_allows(struct profile *p)
{
    strings devices = {0};
    for (enum right right = MAY_READ; right <= MAY_CONNECT; right <<= 1) {
        strings filters = {0};
        EACH (rule, p->plan->rules) {
            if ((rule->effect != EFFECT_ALLOW && rule->effect != EFFECT_SCRATCH) ||
                !(rule->rights & right))
                continue;
            strings *list = right == MAY_WRITE && rule->direct ? &devices : &filters;
            PUSH(p->cx, *list, granted(p, rule));
        }
        sbpl_rule(p, "allow", operations(p, right), filters);
    }
    sbpl_rule(p, "allow", "file-write-data", devices);
}

static const char *regex_of_names(struct ctx *cx, const struct glob *glob, size_t count)
{
    const char *regex = format(cx, "^%s", regex_of_text(cx, glob->root));
    for (size_t i = 0; i < count; i++)
        regex = streq(glob->names.at[i], "**")
                    ? format(cx, "%s" ANY_FOLDERS, regex)
                    : format(cx, "%s/%s", regex, regex_of_pattern(cx, glob->names.at[i]));
    return regex;
}

static void write_socket_patterns(struct profile *p, enum deny_class class)
{
    struct ctx *cx = p->cx;
    strings filters = {0};
    EACH (rule, p->plan->socket_patterns) {
        const char *name = after(rule->path, "*/");
        struct glob glob = glob_split(cx, rule->path);
        if (rule->class == class)
            add_regex(cx, &filters,
                      name ? format(cx, "/%s$", regex_of_pattern(cx, name))
                           : format(cx, "%s" AND_BELOW, regex_of_names(cx, &glob, glob.names.n)),
                      rule->path);
    }
    strings conditions = exemptions(p, class, true);
    sbpl_deny_if(p, operations(p, MAY_CONNECT), filters, conditions);
    PUSH(cx, conditions, "(require-any (vnode-type SOCKET) (vnode-type DIRECTORY))");
    sbpl_deny_if(p, operations(p, MAY_WRITE), filters, conditions);
}

void write_denials(struct profile *p, enum deny_class class)
{
    strings filters[MAY_ALL + 1] = {0};
    EACH (rule, p->plan->rules)
        if (rule->effect == EFFECT_DENY && rule->class == class)
            add_path(p->cx, &filters[rule->rights], rule->path, rule->literal);
    for (unsigned rights = 1; rights <= MAY_ALL; rights++)
        if (filters[rights].n)
            sbpl_deny_if(p, all_operations(p, rights), filters[rights], exemptions(p, class, true));
    write_socket_patterns(p, class);
}

void write_globs(struct profile *p)
{
    struct ctx *cx = p->cx;
    strings no_plain_file = {0};
    PUSH(cx, no_plain_file, NO_PLAIN_FILE);
    EACH (glob, p->plan->globs) {
        if (!glob->sound)
            continue;
        strings matches = {0}, ways = {0};
        add_regex(cx, &matches, format(cx, "%s" AND_BELOW, regex_of_names(cx, glob, glob->names.n)),
                  glob->rule.path);
        for (size_t count = 1; count < glob->names.n && !glob_floats(glob); count++)
            add_regex(cx, &ways, format(cx, "%s$", regex_of_names(cx, glob, count)), "on its way");
        sbpl_rule(p, "deny", all_operations(p, glob->rule.rights), matches);
        sbpl_deny_if(p, CHANGE_ENTRY, ways, no_plain_file);
    }
}

struct names {
    strings inside;   /* HANDOFF_INSIDE */
    strings prefixes; /* HANDOFF_PREFIX */
    strings near;     /* HANDOFF_NEAR */
};

static const char *any_of(struct ctx *cx, const strings *regexes)
{
    return format(cx, "(%s)", joined(cx, regexes, "|"));
}

static void add_gitdir(struct ctx *cx, struct names *names, const char *gitdir, const char *words)
{
    strings own = {0};
    for (const char *const *name = gitdir_names; *name; name++)
        PUSH(cx, own, regex_of_text(cx, *name));
    const char *twins =
        format(cx, "/(%s|%s)", regex_of_text(cx, "modules"), regex_of_text(cx, "worktrees"));
    add_regex(cx, &names->inside,
              format(cx, "%s(%s" ANY_FOLDERS ")?/%s" AND_BELOW, gitdir, twins, any_of(cx, &own)),
              format(cx, "hooks and settings in %s", words));
    add_regex(cx, &names->prefixes, format(cx, "%s(%s)?$", gitdir, twins), words);
    add_regex(cx, &names->near, format(cx, "%s%s/", gitdir, twins), words);
}

static void add_top(const struct profile *p, struct names *names, strings *heads, const char *top)
{
    struct ctx *cx = p->cx;
    const char *below = format(cx, "^%s" ANY_FOLDERS "/", regex_of_text(cx, top));
    strings whole = {0}, first = {0};
    for (const char *const *name = handoff_names; *name; name++) {
        bool head = streq(*name, "HEAD"), two = strchr(*name, '/');
        const char *regex = regex_of_text(cx, *name);
        if (head)
            add_regex(cx, heads, format(cx, "%s%s" AND_BELOW, below, regex), "HEAD");
        else
            PUSH(cx, whole, regex);
        if (two)
            PUSH(cx, first, regex_of_text(cx, substring(cx, *name, strcspn(*name, "/"))));
        /* The tree may itself be in a git folder, or be the first part of a name. */
        const char *path = path_join(cx, two ? path_parent(cx, top) : top, *name);
        if ((head || two) && path_within(path, top) &&
            handoff_at(cx, p->plan, path) == HANDOFF_INSIDE)
            add_path(cx, &names->inside, path, false);
    }
    add_regex(cx, &names->inside, format(cx, "%s%s" AND_BELOW, below, any_of(cx, &whole)),
              format(cx, "the handoff names in %s", top));
    add_regex(cx, &names->prefixes, format(cx, "%s%s$", below, any_of(cx, &first)),
              "their first parts");
}

/* A profile cannot tell mkdir from a folder that arrives full, so both are denied. */
static void write_names(struct profile *p, const struct names *names)
{
    strings conditions = exemptions(p, CLASS_TRUST_HANDOFF, false);
    sbpl_deny_if(p, operations(p, MAY_WRITE), names->inside, conditions);
    sbpl_deny_if(p, CHANGE_ENTRY, names->prefixes, conditions);
    PUSH(p->cx, conditions, NO_PLAIN_FILE);
    sbpl_deny_if(p, CHANGE_ENTRY, names->near, conditions);
}

void write_handoff_names(struct profile *p)
{
    struct ctx *cx = p->cx;
    struct names git = {0}, others = {0};
    strings heads = {0}, outside_git = exemptions(p, CLASS_TRUST_HANDOFF, false);
    const char *dot_git = regex_of_text(cx, "/.git");
    EACH (rule, p->plan->rules) {
        if (is_writable_tree(rule)) /* a file can give way to a folder */
            add_top(p, &others, &heads, rule->path);
        if (rule->effect != EFFECT_GITDIR)
            continue;
        if (!streq(path_name(rule->path), ".git"))
            add_gitdir(cx, &others, format(cx, "^%s", regex_of_text(cx, rule->path)), rule->path);
        PUSH(cx, outside_git, unless(cx, exactly(cx, rule)));
    }
    if (!heads.n)
        return;
    /* In the tmp too, through which a whole repository could be moved. */
    if (p->plan->tmp)
        add_top(p, &others, &heads, p->plan->tmp);
    add_regex(cx, &git.inside, format(cx, "%s$", dot_git), ".git");
    add_gitdir(cx, &git, dot_git, ".git");
    write_names(p, &git);
    write_names(p, &others);
    PUSH(cx, outside_git, unless(cx, sbpl_filter(cx, "regex", format(cx, "%s/", dot_git))));
    sbpl_deny_if(p, operations(p, MAY_WRITE), heads, outside_git);
}

/* `path` and the folders above it, where the run could otherwise change them. */
static void add_way(const struct profile *p, strings *filters, const char *path)
{
    for (; !streq(path, "/"); path = path_parent(p->cx, path))
        if (allow_over(p->plan, path, MAY_WRITE))
            add_path(p->cx, filters, path, true);
}

void write_anchors(struct profile *p)
{
    struct ctx *cx = p->cx;
    const struct plan *plan = p->plan;
    strings tops = {0}, denied = {0}, pinned = {0}, allowed = {0};
    EACH (rule, plan->rules) {
        const char *parent = path_parent(cx, rule->path);
        bool writable = is_writable_tree(rule);
        if (rule->effect == EFFECT_SCRATCH || (writable && !allow_over(plan, parent, MAY_WRITE)))
            add_path(cx, &tops, rule->path, true);
        if (rule->effect == EFFECT_DENY && !plan->waived[rule->class]) {
            add_way(p, &denied, parent);
            add_way(p, &pinned, parent);
        }
        if (writable || rule->effect == EFFECT_SCRATCH)
            add_way(p, &pinned, rule->path);
        if (rule->effect == EFFECT_ALLOW || rule->effect == EFFECT_ANCHOR)
            add_way(p, &allowed, rule->path);
    }
    sbpl_rule(p, "deny", CHANGE_ENTRY, tops);
    sbpl_rule(p, "deny", "file-write-create", denied);
    if (plan->waived[CLASS_RENAME_ANCHORS])
        return;
    strings conditions = exemptions(p, CLASS_RENAME_ANCHORS, false);
    PUSH(cx, conditions, NO_PLAIN_FILE);
    sbpl_deny_if(p, "file-write-unlink", pinned, conditions);
    sbpl_deny_if(p, "file-write-create", allowed, conditions);
}
