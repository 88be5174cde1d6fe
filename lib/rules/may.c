/* The evaluator: the guard, the lowering and every report ask here. */
#include "rules/may.h"

#include "base/path.h"
#include "base/text.h"
#include "rules/globs.h"
#include "rules/handoff.h"
#include "rules/table.h"

#include <fnmatch.h>
#include <sys/param.h>

/* All that the rules at and above a path say about one right. */
struct findings {
    const struct rule *allow, *scratch;
    const struct rule *deny[CLASSES + 1]; /* the policy's own are under CLASS_NONE */
    bool waived[CLASSES + 1];
    unsigned granted, denied; /* whatever right is asked about */
    bool spared;              /* by a waiver */
};

/* The table sorts without regard to case. Where the folder folds it, a denial holds in any case,
 * and so does a barrier, or a grant in the private home could be reached as scratch space. */
static bool applies(const struct rules *rules, const struct rule *rule, const char *path)
{
    if (rule->literal && path[rule->length])
        return false;
    if (!strncmp(rule->path, path, rule->length))
        return true;
    if (rule->effect != EFFECT_DENY && rule->effect != EFFECT_BARRIER)
        return false;
    CTX(cx); /* an inner run chooses how many rules ask, and each answer can take megabytes */
    return rules->facts->view->folds_case(&cx, path);
}

static struct findings find(const struct rules *rules, enum right right, const char *path)
{
    struct findings f = {0};
    bool barred = false; /* allow rules further up do not reach the path */
    for (const struct rule *rule = first_over(rules, path); rule; rule = next_over(rules, rule)) {
        if (!applies(rules, rule, path))
            continue;
        switch (rule->effect) {
        case EFFECT_ALLOW:
            if (barred)
                break;
            f.granted |= rule->rights;
            if (rule->rights & right && !f.allow)
                f.allow = rule;
            break;
        case EFFECT_DENY:
            f.denied |= rule->rights;
            if (rule->rights & right && (!f.deny[rule->class] || rule->rights == MAY_ALL))
                f.deny[rule->class] = rule;
            break;
        case EFFECT_WAIVE:
            f.waived[rule->class] = true;
            break;
        case EFFECT_WAIVED:
            f.spared = true;
            break;
        case EFFECT_SCRATCH:
            if (!barred)
                f.scratch = rule;
            barred = true;
            break;
        case EFFECT_BARRIER: /* at one path, it comes after an allow */
            barred = true;
            break;
        case EFFECT_ANCHOR:
        case EFFECT_GITDIR:
            break;
        }
    }
    return f;
}

unsigned rights_denied_anywhere(const struct rules *rules)
{
    unsigned rights = 0;
    EACH (glob, rules->globs)
        rights |= glob->rule.rights;
    EACH (rule, rules->table)
        if (is_own_denial(rule))
            rights |= rule->rights;
    return rights;
}

const struct rule *allow_over(const struct rules *rules, const char *path, enum right right)
{
    return find(rules, right, path).allow;
}

const struct rule *writable_tree_over(const struct rules *rules, const char *path)
{
    const struct rule *tree = allow_over(rules, path, MAY_WRITE);
    return tree && !tree->direct ? tree : NULL;
}

const struct rule *scratch_at(const struct rules *rules, const char *path)
{
    return find(rules, MAY_READ, path).scratch;
}

bool rules_waive(const struct rules *rules, enum deny_class class, const char *path)
{
    return rules->waived[class] || find(rules, MAY_READ, path).waived[class];
}

bool rules_hand_off(struct ctx *cx, const struct rules *rules, const char *path)
{
    struct findings f = find(rules, MAY_WRITE, path);
    return f.spared || f.deny[CLASS_TRUST_HANDOFF] || f.deny[CLASS_PERSISTENCE] ||
           handoff_at(cx, rules, path) == HANDOFF_INSIDE;
}

/* What a file system that folds case also takes for ASCII, beyond A to Z. */
static const struct {
    const char *from, *to;
} lookalikes[] = {
    {"\u017f", "s"},   {"\u212a", "k"},   {"\u00df", "ss"}, {"\u1e9e", "ss"}, {"\u0131", "i"},
    {"\ufb00", "ff"},  {"\ufb01", "fi"},  {"\ufb02", "fl"}, {"\ufb05", "st"}, {"\ufb06", "st"},
    {"\ufb03", "ffi"}, {"\ufb04", "ffl"}, {"\u037e", ";"},  {"\u1fef", "`"},
};

/* What it skips: Unicode's default ignorable code points. UTF-8 sorts as they do. */
static const struct {
    char first[5], last[5];
} ignorables[] = {
    {"\u00ad", "\u00ad"},         {"\u034f", "\u034f"},         {"\u061c", "\u061c"},
    {"\u115f", "\u1160"},         {"\u17b4", "\u17b5"},         {"\u180b", "\u180f"},
    {"\u200b", "\u200f"},         {"\u202a", "\u202e"},         {"\u2060", "\u206f"},
    {"\u3164", "\u3164"},         {"\ufe00", "\ufe0f"},         {"\ufeff", "\ufeff"},
    {"\uffa0", "\uffa0"},         {"\ufff0", "\ufff8"},         {"\U0001bca0", "\U0001bca3"},
    {"\U0001d173", "\U0001d17a"}, {"\U000e0000", "\U000e0fff"},
};

static const char *after_ignorable(const char *text)
{
    EACH_OF (range, ignorables) {
        size_t length = strlen(range->first);
        if (strncmp(text, range->first, length) < 0 || strncmp(text, range->last, length) > 0)
            continue;
        for (size_t i = 1; i < length; i++)
            if ((text[i] & 0xc0) != 0x80) /* it is no UTF-8 */
                return NULL;
        return text + length;
    }
    return NULL;
}

static bool may_have_alias(const char *path)
{
    for (; *path; path++)
        if (*path & 0x80 || (*path == '.' && (path[1] == '/' || !path[1])))
            return true;
    return false;
}

/* FAT also drops a name's final dots. */
const char *alias_of(struct ctx *cx, const struct rules *rules, const char *path)
{
    if (!may_have_alias(path))
        return NULL;
    char *alias = alloc(cx, strlen(path) + 1, 1), *end = alias;
    for (const char *at = path, *rest; *at; at = rest) {
        rest = *at & 0x80 ? after_ignorable(at) : NULL;
        for (size_t i = 0; *at & 0x80 && !rest && i < COUNT(lookalikes); i++)
            if ((rest = after(at, lookalikes[i].from)))
                end = stpcpy(end, lookalikes[i].to);
        if (!rest) {
            rest = at + 1;
            *end++ = *at;
        }
        while ((!*rest || *rest == '/') && end[-1] == '.')
            *--end = '\0';
    }
    if (streq(alias, path) || !rules->facts->view->folds_case(cx, path))
        return NULL;
    return path_clean(cx, alias);
}

static struct verdict denied_by(const struct rule *rule)
{
    return (struct verdict){false, rule, .class = rule->class};
}

static struct verdict denied_by_class(enum deny_class class)
{
    return (struct verdict){false, NULL, .class = class};
}

static bool is_process_entry(const char *path)
{
    const char *rest = after(path, "/proc");
    return rest && (!*rest || (rest[0] == '/' && rest[1] >= '0' && rest[1] <= '9'));
}

/* Every change to a file comes by here, so the plain start of a pattern is compared first. */
static bool pattern_matches(const char *pattern, const char *path)
{
    int flags = FNM_PATHNAME | FNM_LEADING_DIR;
    if (*pattern == '*') {
        pattern += strlen("*/");
        path = path_name(path);
        flags = 0;
    }
    size_t plain = 0;
    while (path[plain] && path[plain] == pattern[plain])
        plain++;
    return strcspn(pattern, "*[") <= plain && !fnmatch(pattern, path, flags);
}

bool is_services_name(struct ctx *cx, const struct rules *rules, const char *path)
{
    EACH (rule, rules->socket_patterns)
        if (pattern_matches(rule->path, path) && !rules_waive(rules, rule->class, path))
            return true;
    return rules_may(cx, rules, MAY_CONNECT, path).class != CLASS_NONE;
}

/* A socket that is known by its name must also keep that name. */
static bool is_or_holds_socket(const struct rules *rules, const char *path)
{
    struct node node = rules->facts->view->look(path);
    return node.type == NODE_SOCKET || node.type == NODE_FOLDER || node.type == NODE_BLOCKED;
}

static struct verdict judge(struct ctx *cx, const struct rules *rules, enum right right,
                            const char *path)
{
    const struct rule *glob = glob_over(rules, right, path);
    if (glob)
        return denied_by(glob);
    struct findings f = find(rules, right, path);
    if (f.scratch)
        return (struct verdict){(f.scratch->rights & right) != 0, f.scratch, .class = CLASS_NONE};
    const struct rule *handoff = f.deny[CLASS_TRUST_HANDOFF];
    if (handoff && path + handoff->length + 1 == path_name(path) && is_inert(rules, path))
        f.deny[CLASS_TRUST_HANDOFF] = NULL; /* the rule on its folder leaves it out */
    for (size_t class = 0; class <= CLASSES; class ++) {
        f.waived[class] |= rules->waived[class];
        if (f.deny[class] && !f.waived[class])
            return denied_by(f.deny[class]);
    }
    if (!f.waived[CLASS_PROCESS_ACCESS] && is_process_entry(path))
        return denied_by_class(CLASS_PROCESS_ACCESS);
    if (right == MAY_WRITE && !f.waived[CLASS_TRUST_HANDOFF] &&
        handoff_at(cx, rules, path) == HANDOFF_INSIDE)
        return denied_by_class(CLASS_TRUST_HANDOFF);
    EACH (rule, rules->socket_patterns) {
        if (!(rule->rights & right) || f.waived[rule->class] || !pattern_matches(rule->path, path))
            continue;
        if (right == MAY_CONNECT || is_or_holds_socket(rules, path))
            return denied_by(rule);
    }
    return (struct verdict){f.allow != NULL, f.allow, .class = CLASS_NONE};
}

static bool is_denial(struct verdict verdict)
{
    return !verdict.allowed && (verdict.rule || verdict.class != CLASS_NONE);
}

struct verdict rules_may(struct ctx *cx, const struct rules *rules, enum right right,
                         const char *path)
{
    struct verdict verdict = judge(cx, rules, right, path);
    if (!verdict.allowed)
        return verdict;
    const char *alias = alias_of(cx, rules, path);
    if (!alias)
        return verdict;
    struct verdict other = judge(cx, rules, right, alias);
    return is_denial(other) ? other : verdict;
}

unsigned rights_at(struct ctx *cx, const struct rules *rules, const char *path)
{
    struct findings f = find(rules, MAY_READ, path);
    /* Most of a base is only read and run, and no name can deny that outside /proc. */
    if (!(f.granted & (f.denied | MAY_WRITE | MAY_CONNECT)) && !f.scratch &&
        !glob_over(rules, f.granted, path) && !is_process_entry(path) && !alias_of(cx, rules, path))
        return f.granted;
    unsigned rights = 0;
    for (enum right right = MAY_READ; right <= MAY_CONNECT; right <<= 1)
        if (f.granted & right && rules_may(cx, rules, right, path).allowed)
            rights |= right;
    return rights;
}

/* A rule holds only while its path means the same, in this run and in the next. So the folders and
 * links that lead to a rule are its anchors: they stay where they are, and no link or filled folder
 * takes their place. */
static struct verdict judge_anchors(struct ctx *cx, const struct rules *rules, enum change change,
                                    const char *path, struct verdict allowed)
{
    bool leaves =
        change == CHANGE_MOVE_FOLDER_OR_LINK && !rules_waive(rules, CLASS_RENAME_ANCHORS, path);
    bool arrives = change == CHANGE_PLACE_FOLDER_OR_LINK;
    struct rule_range at = rules_at(rules, path), below = rules_below(rules, path);
    struct rule_range near = {at.at, at.n + below.n};
    EACH (rule, near) {
        if (!path_within(rule->path, path) && !rules->facts->view->folds_case(cx, path))
            continue;
        bool denies_below =
            rule->effect == EFFECT_DENY && rule >= below.at && !rules->waived[rule->class];
        if (denies_below && (arrives || change == CHANGE_PLACE_FILE))
            return denied_by(rule);
        if (leaves && (denies_below || is_writable_tree(rule) || rule->effect == EFFECT_SCRATCH))
            return denied_by_class(CLASS_RENAME_ANCHORS);
        bool grants = rule->effect == EFFECT_ALLOW || rule->effect == EFFECT_ANCHOR;
        if (arrives && grants && !rules_waive(rules, CLASS_RENAME_ANCHORS, path))
            return denied_by_class(CLASS_RENAME_ANCHORS);
    }

    const struct rule *glob = arrives ? glob_through(rules, path) : NULL;
    if (glob)
        return denied_by(glob);

    enum handoff handoff = handoff_at(cx, rules, path);
    if (handoff == HANDOFF_NONE || rules_waive(rules, CLASS_TRUST_HANDOFF, path))
        return allowed;
    if (change == CHANGE_PLACE_FILE && handoff == HANDOFF_PREFIX)
        return denied_by_class(CLASS_TRUST_HANDOFF);
    if (!arrives && !leaves)
        return allowed;
    struct verdict verdict = denied_by_class(arrives ? CLASS_TRUST_HANDOFF : CLASS_RENAME_ANCHORS);
    verdict.by_prefix = starts_handoff_name(cx, rules, path);
    return verdict;
}

struct verdict rules_may_change(struct ctx *cx, const struct rules *rules, enum change change,
                                const char *path)
{
    const char *inert = change == CHANGE_MAKE_FOLDER ? inert_file_in(path_name(path)) : NULL;
    if (inert && !marked(rules, EFFECT_DENY, path) && !marked(rules, EFFECT_ALLOW, path))
        path = path_join(cx, path, inert); /* it may be made if that may be written */
    struct verdict verdict = rules_may(cx, rules, MAY_WRITE, path);
    if (!verdict.allowed)
        return verdict;
    if (verdict.rule->direct)
        return denied_by_class(CLASS_NONE);
    /* The name of a tree belongs to the folder above it. */
    if (streq(verdict.rule->path, path) &&
        (in_scratch(verdict) || !allow_over(rules, path_parent(cx, path), MAY_WRITE)))
        return denied_by_class(CLASS_RENAME_ANCHORS);
    if (in_scratch(verdict) || change == CHANGE_MAKE_FOLDER || change == CHANGE_REMOVE_FOLDER ||
        change == CHANGE_REMOVE_FILE)
        return verdict;
    const char *alias = alias_of(cx, rules, path);
    verdict = judge_anchors(cx, rules, change, path, verdict);
    if (alias && (verdict.allowed || verdict.by_prefix))
        return judge_anchors(cx, rules, change, alias, verdict);
    return verdict;
}

bool is_ordinary_name(const struct rules *rules, const char *name)
{
    if (may_have_alias(name) || may_start_handoff(rules, name))
        return false;
    EACH (pattern, rules->socket_patterns)
        if (*pattern->path == '*' && pattern_matches(pattern->path, name))
            return false;
    return true;
}

static bool socket_path_may_match_in(const struct rules *rules, const char *folder)
{
    size_t length = strlen(folder);
    EACH (pattern, rules->socket_patterns) {
        size_t plain = strcspn(pattern->path, "*[?\\");
        if (*pattern->path != '*' && !strncmp(pattern->path, folder, MIN(plain, length)))
            return true;
    }
    return false;
}

/* Each test rules out one way in which judge or judge_anchors depends on the name or on the disk.
 */
const struct rule *ordinary_tree_over(struct ctx *cx, const struct rules *rules, const char *folder)
{
    if (rules_below(rules, folder).n || may_have_alias(folder))
        return NULL;
    EACH (glob, rules->globs)
        if (glob_may_match_below(glob, folder))
            return NULL;
    if (streq(folder, "/") || path_within(folder, "/proc") ||
        socket_path_may_match_in(rules, folder))
        return NULL;
    for (const char *slash = folder; slash; slash = strchr(slash + 1, '/'))
        if (may_start_handoff(rules, slash + 1))
            return NULL;
    for (const struct rule *rule = first_over(rules, folder); rule; rule = next_over(rules, rule))
        if (rule->effect == EFFECT_DENY || strncmp(rule->path, folder, rule->length) != 0)
            return NULL;
    const char *path = path_join(cx, folder, "#");
    return scratch_at(rules, path) ? NULL : writable_tree_over(rules, path);
}

bool rules_guard(struct ctx *cx, const struct rules *rules, const char *path)
{
    return !in_scratch(rules_may(cx, rules, MAY_WRITE, path)) &&
           !rules_waive(rules, CLASS_TRUST_HANDOFF, path);
}
