/* The path rules of the hard-deny classes. */
#include "rules/classes.h"

#include "base/data.h"
#include "base/path.h"
#include "base/text.h"
#include "rules/aliases.h"
#include "rules/gather.h"
#include "rules/git.h"
#include "rules/lists.h"
#include "rules/may.h"
#include "rules/places.h"
#include "rules/resolve.h"
#include "rules/system.h"
#include "rules/unread.h"

static const struct kind {
    enum deny_class class;
    unsigned rights;
    enum search search;
} kinds[] = {
    [PLACE_SECRET] = {CLASS_SECRETS, MAY_ALL, SEARCH_ALL_LINKS},
    [PLACE_STORE] = {CLASS_SECRETS, MAY_ALL, SEARCH_NOTHING},
    [PLACE_TOKEN] = {CLASS_SECRETS, MAY_ALL, SEARCH_ALL_LINKS},
    [PLACE_STATE] = {CLASS_SECRETS, MAY_ALL, SEARCH_NOTHING},
    [PLACE_RUNS] = {CLASS_TRUST_HANDOFF, MAY_WRITE, SEARCH_SYMBOLIC_LINKS},
    [PLACE_PROGRAMS] = {CLASS_TRUST_HANDOFF, MAY_WRITE, SEARCH_FIRST_LEVEL},
    [PLACE_SKIP] = {CLASS_NONE, MAY_WRITE, SEARCH_NOTHING}, /* it makes no rule */
    [PLACE_AUTOSTART] = {CLASS_PERSISTENCE, MAY_WRITE, SEARCH_SYMBOLIC_LINKS},
    [PLACE_SERVICE] = {CLASS_SERVICE_HANDOFF, MAY_CONNECT | MAY_WRITE, SEARCH_NOTHING},
    [PLACE_ENGINE] = {CLASS_CONTAINER_ENGINES, MAY_CONNECT | MAY_WRITE, SEARCH_NOTHING},
};

/* A variable that holds a socket's address. The path is the text between `before` and `until`. */
static const struct {
    enum place_kind kind;
    const char *name, *before, *until;
} socket_variables[] = {
    {PLACE_SERVICE, "SSH_AUTH_SOCK", "", ""},
    {PLACE_SERVICE, "WAYLAND_DISPLAY", "", ""},
    {PLACE_SERVICE, "TMUX", "", ","},
    {PLACE_SERVICE, "DBUS_SESSION_BUS_ADDRESS", "unix:path=", ",;"},
    {PLACE_ENGINE, "DOCKER_HOST", "unix://", ""},
    {PLACE_ENGINE, "CONTAINER_HOST", "unix://", ""},
};

static bool is_waived(const struct gatherer *g, enum deny_class class, const char *path)
{
    EACH (waiver, g->rules->policy->waivers)
        if (waiver->class == class && (!waiver->path || path_within(path, waiver->path)))
            return true;
    return false;
}

struct rule class_denial(enum deny_class class, unsigned rights, const char *path)
{
    return (struct rule){path, EFFECT_DENY, rights, .class = class,
                         .origin = {"class", class_info[class].name, ORIGIN_CLASS}};
}

/* Denies a path and, if it is a folder, where the links in it lead. */
static void deny_with_links(struct gatherer *g, struct rule rule, enum search search)
{
    const char *written = rule.path;
    if (is_waived(g, rule.class, written)) {
        if (g->rules->facts->explains && rule.rights == MAY_WRITE)
            add_marker(g->cx, g->rules, EFFECT_WAIVED, resolve(g, written).path);
        return;
    }
    struct rule added = add_deny(g, rule);
    strings inner = added.rights ? find_aliases(g, &added, search) : (strings){0};
    EACH (link, inner) {
        rule.path = concatenated(g->cx, written, *link + strlen(added.path));
        if (is_waived(g, rule.class, rule.path))
            continue;
        struct rule target = add_deny(g, rule);
        if (search == SEARCH_ALL_LINKS)
            find_aliases(g, &target, SEARCH_NOTHING);
    }
}

void protect_handoff(struct gatherer *g, const char *path)
{
    deny_with_links(g, class_denial(CLASS_TRUST_HANDOFF, MAY_WRITE, path), SEARCH_ALL_LINKS);
}

static bool overlaps(const strings *trees, const char *path)
{
    EACH (tree, *trees)
        if (paths_overlap(path, *tree))
            return true;
    return false;
}

static void add_homes_in(struct gatherer *g, const char *all, strings *homes)
{
    struct listing *folder = listing_of(g, all);
    strings found = listing_matches(g, folder, "*", MAY_ALL, CLASS_SECRETS);
    EACH (home, found)
        PUSH(g->cx, *homes, *home);
    int error = entries_of(&g->resolver, &folder->to).error;
    if (!error)
        return;
    note_unknown_names(g, all, error, MAY_WRITE, CLASS_TRUST_HANDOFF);
    /* With a rule in it, the folder is granted entry by entry even if no home there is known. */
    deny_with_links(g, class_denial(CLASS_SECRETS, MAY_ALL, path_join(g->cx, all, "*")),
                    SEARCH_NOTHING);
}

/* Ours, and the others that an allow rule reaches. */
static strings reachable_homes(struct gatherer *g, const strings *granted)
{
    const struct facts *facts = g->rules->facts;
    strings known = {0}, homes = {0};
    EACH (home, facts->homes)
        PUSH(g->cx, known, *home);
    const char *all = resolve(g, system_of(facts)->folder_of_homes).path;
    EACH (tree, *granted) {
        if (path_below(*tree, all)) {
            size_t length = strlen(all) + 1;
            const char *home = substring(g->cx, *tree, length + strcspn(*tree + length, "/"));
            strings_add_once(g->cx, &known, home);
        } else if (path_within(all, *tree)) {
            add_homes_in(g, all, &known);
        }
    }
    if (facts->home)
        PUSH(g->cx, homes, facts->home);
    EACH (home, known)
        if (!strings_have(&homes, *home) && overlaps(granted, resolve(g, *home).path))
            PUSH(g->cx, homes, *home);
    return homes;
}

static void deny_as(struct gatherer *g, const struct kind *kind, const char *path)
{
    deny_with_links(g, class_denial(kind->class, kind->rights, path), kind->search);
}

static void deny_socket_pattern(struct gatherer *g, const struct kind *kind, const char *pattern)
{
    struct rule rule = class_denial(kind->class, kind->rights, pattern);
    PUSH(g->cx, g->rules->socket_patterns, rule);
}

static void deny_named_sockets(struct gatherer *g)
{
    EACH_OF (variable, socket_variables) {
        const char *value = environment_value(g->rules->facts->environment, variable->name);
        const char *path = value ? after(value, variable->before) : NULL;
        if (!path || *path != '/')
            continue;
        path = path_clean(g->cx, substring(g->cx, path, strcspn(path, variable->until)));
        if (!streq(path, "/dev/null"))
            deny_as(g, &kinds[variable->kind], path);
    }
}

static bool is_missing_in(struct gatherer *g, const strings *trees, const char *path)
{
    struct resolved to = resolve(g, path);
    return to.node.type == NODE_MISSING && overlaps(trees, to.path);
}

/* Hiding it would be a gap for every build that keeps its cache in the project. */
static void protect_missing_token(struct gatherer *g, const char *path)
{
    deny_with_links(g, class_denial(CLASS_SECRETS, MAY_WRITE, path), SEARCH_NOTHING);
    if (is_waived(g, CLASS_SECRETS, path) || is_waived(g, CLASS_SECRETS, resolve(g, path).path))
        return;
    PUSH(g->cx, g->rules->doubts, {LATE_TOKEN, path});
}

static void add_if_folder(struct gatherer *g, strings *folders, const char *path)
{
    struct resolved to = resolve(g, path);
    if (to.node.type == NODE_FOLDER)
        PUSH(g->cx, *folders, to.path);
}

/* A path of places.txt, as it is on this host. */
struct place {
    enum place_kind listed;
    const char *path;
    bool moved; /* by a variable */
};
typedef VEC(struct place) place_list;

static void find_in_folder(struct gatherer *g, place_list *found, enum place_kind listed,
                           const struct place_folder *folder, const char *name)
{
    const struct kind *kind = &kinds[listed];
    const char *path = folder->listing->path;
    if (strchr(name, '*')) {
        strings matches = listing_matches(g, folder->listing, name, kind->rights, kind->class);
        EACH (match, matches)
            PUSH(g->cx, *found, {listed, *match, folder->moved});
        /* The pattern itself gets a rule too. Its folder is then granted entry by entry, which
         * keeps out the matches that appear later. */
    }
    if (!streq(name, ".")) {
        if (needs_no_rule(g, folder, name))
            return;
        path = path_join(g->cx, path, name);
    }
    PUSH(g->cx, *found, {listed, path, folder->moved});
}

/* Leaves out the entries that deny none of the rights in `relevant`. */
static place_list find_places(struct places *places, unsigned relevant)
{
    place_list found = {0};
    struct gatherer *g = places->g;
    const char *pending_folder = NULL; /* it is looked up once an entry needs it */
    EACH_IN_DATA (entry, system_of(g->rules->facts)->places) {
        enum place_kind listed = place_kind_of(entry);
        const char *text = entry + 1;
        if (listed == PLACE_FOLDER) {
            pending_folder = text;
            continue;
        }
        if (!(kinds[listed].rights & relevant))
            continue;
        if ((listed == PLACE_SERVICE || listed == PLACE_ENGINE) && strchr(text, '*')) {
            deny_socket_pattern(g, &kinds[listed], text);
            continue;
        }
        if (pending_folder) {
            find_folders(places, pending_folder);
            pending_folder = NULL;
        }
        EACH (folder, places->folders)
            find_in_folder(g, &found, listed, folder, text);
    }
    return found;
}

static bool holds_nothing_yet(struct gatherer *g, const strings *writable,
                              const struct place *place)
{
    if (place->listed == PLACE_STATE)
        return is_missing_in(g, writable, path_join(g->cx, place->path, "undo")) &&
               is_missing_in(g, writable, path_join(g->cx, place->path, "denials"));
    return place->listed == PLACE_TOKEN && place->moved && is_missing_in(g, writable, place->path);
}

static bool holds_outer_home(struct gatherer *g, const struct place *place)
{
    const char *home = g->rules->facts->outer_home;
    return home && place->listed == PLACE_STATE && path_below(home, resolve(g, place->path).path);
}

static void deny_places(struct gatherer *g, const place_list *found, const strings *writable)
{
    EACH (place, *found) {
        if (place->listed == PLACE_SKIP || place->listed == PLACE_STORE)
            add_if_folder(g, &g->skipped, place->path);
        if (place->listed == PLACE_PROGRAMS)
            add_if_folder(g, &g->programs, place->path);
    }
    EACH (place, *found) {
        if (holds_outer_home(g, place))
            continue;
        if (holds_nothing_yet(g, writable, place))
            protect_missing_token(g, place->path);
        else if (place->listed != PLACE_SKIP)
            deny_as(g, &kinds[place->listed], place->path);
    }
}

static void protect_name(struct gatherer *g, struct listing *folder, const char *name)
{
    bool is_pattern = strchr(name, '*');
    if ((strchr(name, '/') || !is_pattern) && listing_lacks(g, folder, name))
        return;
    const char *whole = name;
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        folder = listing_below(g, folder, name);
        if (name != whole && folder->to.node.type == NODE_FILE) { /* as in as_top_name */
            protect_handoff(g, folder->path);
            return;
        }
    }
    if (is_pattern) {
        strings matches = listing_matches(g, folder, name, MAY_WRITE, CLASS_TRUST_HANDOFF);
        EACH (match, matches)
            protect_handoff(g, *match);
    }
    /* Where a folder on the way is a link, its target is protected before the file exists. */
    if (is_pattern && !folder->to.links.n)
        return;
    const char *path = path_join(g->cx, folder->path, name);
    struct resolved to = resolve(g, path);
    if (to.node.type != NODE_MISSING || to.links.n)
        protect_handoff(g, path);
}

/* The names are guarded as names. What is left is where they lead, and what a mount can cover. */
static void gather_top(struct gatherer *g, const char *top)
{
    struct listing *listing = listing_of(g, top);
    bool is_gitdir = g->view->look(path_join(g->cx, top, "objects")).type == NODE_FOLDER &&
                     g->view->look(path_join(g->cx, top, "HEAD")).type == NODE_FILE;
    for (const char *const *name = handoff_names; *name && !is_gitdir; name++)
        protect_name(g, listing, *name);
    gather_git_handoff(g, is_gitdir ? top : path_join(g->cx, top, ".git"));
}

void gather_classes(struct gatherer *g)
{
    strings granted = {0}, writable = {0};
    unsigned relevant = MAY_READ;
    if (g->rules->facts->explains || system_of(g->rules->facts)->allows_unlisted_paths)
        relevant = MAY_ALL;
    EACH (rule, g->rules->table) {
        if (rule->effect == EFFECT_ALLOW && !rule->direct)
            relevant |= rule->rights;
        if (rule->effect == EFFECT_ALLOW && rule->rights)
            PUSH(g->cx, granted, rule->path);
        if (is_writable_tree(rule) && rule->type == NODE_FOLDER)
            PUSH(g->cx, writable, rule->path);
    }
    strings homes = reachable_homes(g, &granted);
    struct places places = places_in(g, &homes);
    /* With nothing writable, a link among start-up files leads nowhere that matters. */
    place_list found = find_places(&places, relevant | MAY_CONNECT);
    deny_places(g, &found, &writable);
    deny_named_sockets(g);
    EACH (top, writable)
        if (!g->rules->waived[CLASS_TRUST_HANDOFF] || g->rules->facts->explains)
            gather_top(g, *top);
}
