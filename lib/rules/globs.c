#include "rules/globs.h"

#include "base/path.h"
#include "base/text.h"
#include "rules/may.h"

#include <fnmatch.h>

const char set_members[] = "._0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

static bool is_member(char c)
{
    return c && strchr(set_members, c);
}

size_t set_length(const char *set)
{
    const char *first = set + 1 + (set[1] == '!'), *at = first;
    while (is_member(*at)) {
        bool range = at[1] == '-';
        if (range && !(at[0] <= at[2] && is_member(at[2]) &&
                       strchr(set_members, at[2]) - strchr(set_members, at[0]) == at[2] - at[0]))
            return 0;
        at += range ? 3 : 1;
    }
    return *at == ']' && at > first ? (size_t)(at + 1 - set) : 0;
}

/* The one name that a pattern matches, or NULL. */
static const char *plain_name(struct ctx *cx, const char *pattern)
{
    char *name = alloc(cx, strlen(pattern) + 1, 1);
    for (char *end = name; *pattern; *end++ = *pattern++)
        if (strchr("*?[", *pattern) || (*pattern == '\\' && !*++pattern))
            return NULL;
    return name;
}

static bool is_sound(const char *pattern)
{
    for (const char *at = pattern; *at; at++) {
        if (*at == '[' && !set_length(at))
            return false;
        if (*at == '\\' && !*++at)
            return false;
    }
    return !streq(pattern, "..");
}

/* A match is tracked with a bit for each name of the pattern, and one for its end. */
enum { MOST_NAMES = 63 };

static uint64_t bit(size_t position)
{
    return (uint64_t)1 << position;
}

/* Below 64, and the same for both cases of a letter. */
static size_t character_number(char c)
{
    return (size_t)(c & 0x40) >> 1 | (size_t)(c & 0x1f);
}

static uint64_t pair_bit(const char *pair)
{
    return bit((character_number(pair[0]) * 11 + character_number(pair[1])) % 64);
}

static void add_ends(struct name_ends *ends, const struct name_pattern *name)
{
    const char *end = name->text + name->length;
    if (name->prefix)
        ends->first |= bit(character_number(name->text[0]));
    if (name->prefix > 1)
        ends->first_two |= pair_bit(name->text);
    if (name->suffix)
        ends->last |= bit(character_number(end[-1]));
    if (name->suffix > 1)
        ends->last_two |= pair_bit(end - 2);
}

static void add_name(struct ctx *cx, struct glob *glob, const char *text)
{
    static const char special[] = "*?[]\\";
    struct name_pattern name = {text, strlen(text), strcspn(text, special), 0};
    while (name.suffix < name.length && !strchr(special, text[name.length - name.suffix - 1]))
        name.suffix++;
    add_ends(&glob->ends, &name);
    glob->sound &= is_sound(text) && glob->names.n < MOST_NAMES;
    if (glob->sound && streq(text, "**"))
        glob->any_depth |= bit(glob->names.n);
    PUSH(cx, glob->names, name);
}

struct glob glob_split(struct ctx *cx, const char *pattern)
{
    struct glob glob = {.root = "/", .sound = true};
    while (*(pattern += strspn(pattern, "/"))) {
        const char *name = substring(cx, pattern, strcspn(pattern, "/"));
        pattern += strlen(name);
        const char *plain = glob.names.n ? NULL : plain_name(cx, name);
        if (plain)
            glob.root = path_join(cx, glob.root, plain);
        else if (!*pattern && streq(name, "**"))
            add_name(cx, &glob, "*"); /* as a match covers its tree */
        else
            add_name(cx, &glob, name);
    }
    return glob;
}

void add_class_patterns(struct ctx *cx, struct rules *rules)
{
    EACH (rule, rules->table) {
        if (rule->class == CLASS_NONE || rule->type != NODE_MISSING)
            continue;
        const char *name = path_name(rule->path);
        if (!strchr(name, '*') || !allow_over(rules, rule->path, rule->rights))
            continue;
        struct glob glob = glob_split(cx, name);
        glob.root = path_parent(cx, rule->path);
        glob.rule = *rule;
        if (glob.names.n)
            PUSH(cx, rules->globs, glob);
    }
}

bool glob_floats(const struct glob *glob)
{
    return glob->names.n == 2 && glob->any_depth & bit(0);
}

/* Most names differ at once, which spares the call. */
static bool starts_alike(const char *a, const char *b, size_t length)
{
    return !length || (character_number(*a) == character_number(*b) && !strncasecmp(a, b, length));
}

/* `name` is followed by the rest of its path. */
static bool name_matches(const struct name_pattern *pattern, const char *name, size_t length)
{
    size_t suffix = pattern->suffix;
    if (length < pattern->prefix || length < suffix)
        return false;
    if (!starts_alike(name, pattern->text, pattern->prefix))
        return false;
    if (!starts_alike(name + length - suffix, pattern->text + pattern->length - suffix, suffix))
        return false;
    return !fnmatch(pattern->text, name, FNM_CASEFOLD | FNM_PATHNAME | FNM_LEADING_DIR);
}

/* What lies after `tree` in `path`, without regard to case; NULL if `path` is not within it. */
static const char *after_tree(const char *path, const char *tree)
{
    size_t length = tree[1] ? strlen(tree) : 0;
    if (strncasecmp(path, tree, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length;
}

/* Tracks every position in the pattern at once, so that no run of "**" makes it slow. */
struct progress glob_progress(const struct glob *glob, const char *path)
{
    struct progress at = {0};
    if (!glob->sound)
        return at;
    const char *rest = after_tree(path, glob->root);
    if (!rest) {
        at.ahead = after_tree(glob->root, path);
        return at;
    }
    uint64_t end = bit(glob->names.n);
    for (at.next = bit(0); at.next && at.next < end;) {
        while ((at.next & glob->any_depth) << 1 & ~at.next)
            at.next |= (at.next & glob->any_depth) << 1;
        if (!rest[0] || !rest[1])
            return at;
        size_t length = strcspn(++rest, "/");
        uint64_t matched = 0, candidates = at.next & ~glob->any_depth;
        for (size_t i = 0; candidates >> i; i++)
            if (candidates & bit(i) && name_matches(&glob->names.at[i], rest, length))
                matched |= bit(i + 1);
        at.next = (at.next & glob->any_depth) | matched;
        at.named = matched;
        rest += length;
    }
    at.next &= end;
    return at;
}

bool glob_holds_at(const struct rules *rules, const struct glob *glob, const char *path)
{
    if (rules_waive(rules, glob->rule.class, path))
        return false;
    const struct rule *scratch = rules->facts->macos ? NULL : scratch_at(rules, path);
    return !scratch || (!scratch->in_home && path_within(glob->root, scratch->path));
}

static struct name_ends ends_of(const char *path)
{
    struct name_ends ends = {0};
    while (path[0] && path[1]) {
        const char *name = path + 1;
        size_t length = strcspn(name, "/");
        path = name + length;
        add_ends(&ends, &(struct name_pattern){name, length, length, length});
    }
    return ends;
}

const struct rule *glob_over(const struct rules *rules, unsigned rights, const char *path)
{
    if (!rules->globs.n)
        return NULL;
    struct name_ends ends = ends_of(path);
    EACH (glob, rules->globs) {
        if (glob->ends.first & ~ends.first || glob->ends.last & ~ends.last)
            continue;
        if (glob->ends.first_two & ~ends.first_two || glob->ends.last_two & ~ends.last_two)
            continue;
        if (glob->rule.rights & rights && glob_progress(glob, path).next >> glob->names.n &&
            glob_holds_at(rules, glob, path))
            return &glob->rule;
    }
    return NULL;
}

const struct rule *glob_through(const struct rules *rules, const char *path)
{
    EACH (glob, rules->globs)
        if (glob_progress(glob, path).named && glob_holds_at(rules, glob, path))
            return &glob->rule;
    return NULL;
}

bool glob_may_match_below(const struct glob *glob, const char *folder)
{
    struct progress at = glob_progress(glob, folder);
    return at.ahead || at.next;
}
