#include "rules/git_settings.h"

#include "base/data.h"
#include "base/path.h"
#include "base/text.h"
#include "rules/gather.h"
#include "rules/resolve.h"
#include "rules/unread.h"

#include "rules/gitconfig.h"

#include <errno.h>

enum form {
    FORM_PATH,
    FORM_PROGRAM, /* a path if it has a slash; else it is sought in PATH */
    FORM_COMMAND, /* for the shell, perhaps after a "!" */
    FORM_ALIAS,   /* a command only after a "!" */
};

/* The lists of git_keys.txt. */
static const struct kind {
    const char *list;
    enum git_use use;
    enum form form;
} kinds[] = {
    {"git.includes", GIT_SETTINGS, FORM_PATH},   {"git.hooks", GIT_HOOKS, FORM_PATH},
    {"git.templates", GIT_TEMPLATES, FORM_PATH}, {"git.helpers", GIT_HELPERS, FORM_PATH},
    {"git.patterns", GIT_PATTERNS, FORM_PATH},   {"git.worktree", GIT_WORKTREE, FORM_PATH},
    {"git.programs", GIT_PROGRAM, FORM_PROGRAM}, {"git.commands", GIT_PROGRAM, FORM_COMMAND},
    {"git.aliases", GIT_PROGRAM, FORM_ALIAS},
};

struct git_key {
    const char *section; /* NULL for a variable */
    const char *name;    /* NULL for any key */
    const struct kind *kind;
};

/* Their first argument is a script, unless it is an option. A version may follow the name. */
static const char *const interpreters[] = {"sh",   "bash", "dash", "zsh", "python",
                                           "node", "perl", "ruby", "php"};

/* Where settings come from. */
struct source {
    struct gatherer *g;
    struct git_places *places;
    const char *name;   /* a file's or a variable's */
    const char *folder; /* what a relative include is seen from */
};

static void give_up(const struct source *source, const char *why)
{
    if (!source->places->quiet)
        note_unread(source->g, source->name, MAY_WRITE, CLASS_TRUST_HANDOFF, why);
}

static const char *variable(const struct gatherer *g, const char *name)
{
    const char *value = environment_value(g->rules->facts->environment, name);
    return value && *value ? value : NULL;
}

/* Where the git in PATH is installed: above its folder, and above the one that it links into. */
static strings git_prefixes(struct gatherer *g)
{
    strings prefixes = {0};
    for (const char *rest = variable(g, "PATH"); rest && *rest; rest += strspn(rest, ":")) {
        const char *folder = path_clean(g->cx, substring(g->cx, rest, strcspn(rest, ":")));
        rest += strcspn(rest, ":");
        if (*folder != '/')
            continue;
        struct resolved git = resolve(g, path_join(g->cx, folder, "git"));
        if (git.node.type != NODE_FILE)
            continue;
        PUSH(g->cx, prefixes, path_parent(g->cx, resolve(g, folder).path));
        PUSH(g->cx, prefixes, path_parent(g->cx, path_parent(g->cx, git.path)));
        return prefixes;
    }
    PUSH(g->cx, prefixes, "/usr");
    return prefixes;
}

static void add_place(const struct source *source, enum git_use use, const char *path)
{
    struct gatherer *g = source->g;
    if (use == GIT_SETTINGS)
        path = path_join(g->cx, source->folder, path);
    PUSH(g->cx, *source->places, {use, path});
}

static void add_path(const struct source *source, enum git_use use, const char *path)
{
    struct gatherer *g = source->g;
    if (after(path, ":(optional)"))
        path = after(path, ":(optional)");
    const char *in_prefix = after(path, "%(prefix)/");
    if (strpbrk(path, "\t\r")) {
        give_up(source, "names a path with a tab or a carriage return, which versions of git "
                        "read differently");
    } else if (in_prefix) {
        strings prefixes = git_prefixes(g);
        EACH (prefix, prefixes)
            add_place(source, use, path_join(g->cx, *prefix, in_prefix));
    } else if (*path == '~') {
        const char *user = substring(g->cx, path + 1, strcspn(path + 1, "/"));
        const char *home = *user ? g->view->home_of(g->cx, user) : g->rules->facts->home;
        if (home)
            add_place(source, use, format(g->cx, "%s%s", home, path + 1 + strlen(user)));
        else
            give_up(source, format(g->cx, "names the unknown home ~%s", user));
    } else if (*path) {
        add_place(source, use, path);
    }
}

/* Of all that the shell would expand, only the home is plain. */
static void add_word(const struct source *source, const char *word)
{
    const char *in_home = after(word, "$HOME/");
    if (!in_home)
        in_home = after(word, "${HOME}/");
    if (in_home)
        word = format(source->g->cx, "~/%s", in_home);
    if (!strpbrk(word, "$`"))
        add_path(source, GIT_PROGRAM, word);
}

static bool is_interpreter(const char *word)
{
    EACH_OF (name, interpreters) {
        const char *version = after(path_name(word), *name);
        if (version && !version[strspn(version, "0123456789.")])
            return true;
    }
    return false;
}

static bool is_assignment(const char *word)
{
    return word[strcspn(word, "=/")] == '=';
}

static void add_command(const struct source *source, const char *command)
{
    /* core.fsmonitor takes this prefix, whose brackets would end a word. */
    if (after(command, "%(prefix)/")) {
        add_path(source, GIT_PROGRAM, substring(source->g->cx, command, strcspn(command, " ")));
        return;
    }
    strings words = gitconfig_words(source->g->cx, command);
    size_t first = 0;
    while (first < words.n && is_assignment(words.at[first]))
        first++;
    if (first == words.n)
        return;
    if (strchr(words.at[first], '/'))
        add_word(source, words.at[first]);
    if (is_interpreter(words.at[first]) && first + 1 < words.n && *words.at[first + 1] != '-')
        add_word(source, words.at[first + 1]);
}

static void add_value(const struct source *source, enum git_use use, enum form form,
                      const char *value)
{
    if (form == FORM_PATH || (form == FORM_PROGRAM && strchr(value, '/')))
        add_path(source, use, value);
    else if (form != FORM_PROGRAM && *value == '!')
        add_command(source, value + 1);
    else if (form == FORM_COMMAND)
        add_command(source, value);
}

static struct git_key key_of(struct ctx *cx, const char *listed, const struct kind *kind)
{
    if (*listed == '$')
        return (struct git_key){NULL, listed + 1, kind};
    size_t length = strcspn(listed, ".");
    const char *name = listed + length + 1;
    return (struct git_key){substring(cx, listed, length), *name == '*' ? NULL : name, kind};
}

static void load_keys(struct gatherer *g)
{
    if (g->git_keys.n)
        return;
    EACH_OF (kind, kinds)
        EACH_IN_DATA (listed, kind->list)
            PUSH(g->cx, g->git_keys, key_of(g->cx, listed, kind));
}

static bool is_lfs_filter(const char *name)
{
    const char *key = after(name, "filter.lfs.");
    return key && (streq(key, "process") || streq(key, "smudge") || streq(key, "clean"));
}

static void add_setting(const struct source *source, const char *name, const char *value)
{
    if (!value)
        return;
    if (*value && is_lfs_filter(name))
        source->places->uses_lfs = true;
    load_keys(source->g);
    EACH (key, source->g->git_keys)
        if (key->section && same_initial(name, key->section) &&
            gitconfig_is(name, key->section, key->name))
            add_value(source, key->kind->use, key->kind->form, value);
}

const char *git_read_file(struct gatherer *g, const char *path, bool quiet)
{
    struct resolved file = resolve(g, path);
    if (file.node.type != NODE_FILE)
        return NULL;
    const char *text = text_of(&g->resolver, &file);
    int error = errno;
    /* What someone else keeps from the user is kept from the user's git too. */
    if (text || quiet || error == ENOENT || (error == EACCES && !file.node.owned))
        return text;
    const char *why = error == EILSEQ ? "holds a NUL" : cannot_read(g->cx, error);
    note_unread(g, path, MAY_WRITE, CLASS_TRUST_HANDOFF, why);
    return NULL;
}

static void read_one_file(struct source source)
{
    const char *text = git_read_file(source.g, source.name, source.places->quiet);
    if (!text)
        return;
    struct gitconfig config = gitconfig_parse(source.g->cx, text, strlen(text));
    if (config.bad_line)
        give_up(&source, format(source.g->cx, "has a bad line %zu", config.bad_line));
    EACH (setting, config.settings)
        add_setting(&source, setting->name, setting->value);
}

/* Reads the configuration files among the places from `next` on, which adds further places. A file
 * is read once from each real folder, so a loop of includes ends. */
static void read_included(struct gatherer *g, struct git_places *places, size_t next)
{
    strings done = {0};
    for (; next < places->n; next++) {
        const char *file = places->at[next].path;
        if (places->at[next].use != GIT_SETTINGS)
            continue;
        const char *folder = resolve(g, path_parent(g->cx, file)).path;
        const char *real = path_join(g->cx, folder, path_name(file));
        if (strings_have(&done, real))
            continue;
        PUSH(g->cx, done, real);
        read_one_file((struct source){g, places, file, folder});
    }
}

void git_read_settings(struct gatherer *g, struct git_places *places, const char *file)
{
    size_t first = places->n;
    read_one_file((struct source){g, places, file, path_parent(g->cx, file)});
    if (!places->no_includes)
        read_included(g, places, first);
}

void git_read_usual_settings(struct gatherer *g, struct git_places *places)
{
    const char *home = g->rules->facts->home;
    git_read_settings(g, places, "/etc/gitconfig");
    if (home) {
        git_read_settings(g, places, path_join(g->cx, home, ".gitconfig"));
        git_read_settings(g, places, path_join(g->cx, home, ".config/git/config"));
    }
}

/* GIT_CONFIG_KEY_0 and GIT_CONFIG_VALUE_0, and so on. git stops with an error at a missing one. */
static void add_numbered_settings(struct source source)
{
    struct gatherer *g = source.g;
    source.name = "GIT_CONFIG_COUNT";
    if (!variable(g, source.name))
        return;
    const char *name;
    for (unsigned i = 0; (name = variable(g, format(g->cx, "GIT_CONFIG_KEY_%u", i))); i++)
        add_setting(&source, name, variable(g, format(g->cx, "GIT_CONFIG_VALUE_%u", i)));
}

/* What `git -c` hands down: quoted words, each NAME=VALUE. A subsection may hold a "=" too. */
static void add_parameters(struct source source)
{
    struct gatherer *g = source.g;
    source.name = "GIT_CONFIG_PARAMETERS";
    const char *parameters = variable(g, source.name);
    if (!parameters)
        return;
    strings words = gitconfig_words(g->cx, parameters);
    EACH (word, words)
        for (const char *sign = strchr(*word, '='); sign; sign = strchr(sign + 1, '='))
            add_setting(&source, substring(g->cx, *word, (size_t)(sign - *word)), sign + 1);
}

void git_read_environment(struct gatherer *g, struct git_places *places)
{
    size_t first = places->n;
    struct source source = {g, places, NULL, g->rules->facts->cwd};
    load_keys(g);
    EACH (key, g->git_keys) {
        const char *value = key->section ? NULL : variable(g, key->name);
        source.name = key->name;
        if (value)
            add_value(&source, key->kind->use, key->kind->form, value);
    }
    add_numbered_settings(source);
    add_parameters(source);

    const char *moved = variable(g, "XDG_CONFIG_HOME");
    if (moved)
        add_place(&source, GIT_SETTINGS, path_join(g->cx, moved, "git/config"));
    strings prefixes = git_prefixes(g);
    EACH (prefix, prefixes)
        if (!streq(*prefix, "/usr"))
            add_place(&source, GIT_SETTINGS, path_join(g->cx, *prefix, "etc/gitconfig"));
    read_included(g, places, first);
}
