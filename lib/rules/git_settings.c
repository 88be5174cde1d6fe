#include "rules/git_settings.h"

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

/* From git-config(1) and the pages that it refers to. A key counts under any subsection. */
static const struct key {
    const char *section, *key;
    enum git_use use;
    enum form form;
} keys[] = {
    {"alias", NULL, GIT_PROGRAM, FORM_ALIAS},
    {"browser", "cmd", GIT_PROGRAM, FORM_COMMAND},
    {"browser", "path", GIT_PROGRAM, FORM_PROGRAM},
    {"core", "alternateRefsCommand", GIT_PROGRAM, FORM_COMMAND},
    {"core", "askPass", GIT_PROGRAM, FORM_PROGRAM},
    {"core", "attributesFile", GIT_PATTERNS, FORM_PATH},
    {"core", "editor", GIT_PROGRAM, FORM_COMMAND},
    {"core", "excludesFile", GIT_PATTERNS, FORM_PATH},
    {"core", "fsmonitor", GIT_PROGRAM, FORM_COMMAND},
    {"core", "gitProxy", GIT_PROGRAM, FORM_COMMAND},
    {"core", "hooksPath", GIT_HOOKS, FORM_PATH},
    {"core", "pager", GIT_PROGRAM, FORM_COMMAND},
    {"core", "sshCommand", GIT_PROGRAM, FORM_COMMAND},
    {"core", "worktree", GIT_WORKTREE, FORM_PATH},
    {"credential", "helper", GIT_PROGRAM, FORM_COMMAND},
    {"diff", "command", GIT_PROGRAM, FORM_COMMAND},
    {"diff", "external", GIT_PROGRAM, FORM_COMMAND},
    {"diff", "textconv", GIT_PROGRAM, FORM_COMMAND},
    {"difftool", "cmd", GIT_PROGRAM, FORM_COMMAND},
    {"difftool", "path", GIT_PROGRAM, FORM_PROGRAM},
    {"filter", "clean", GIT_PROGRAM, FORM_COMMAND},
    {"filter", "process", GIT_PROGRAM, FORM_COMMAND},
    {"filter", "smudge", GIT_PROGRAM, FORM_COMMAND},
    {"gc", "recentObjectsHook", GIT_PROGRAM, FORM_COMMAND},
    {"gpg", "defaultKeyCommand", GIT_PROGRAM, FORM_COMMAND},
    {"gpg", "program", GIT_PROGRAM, FORM_PROGRAM},
    {"guitool", "cmd", GIT_PROGRAM, FORM_COMMAND},
    {"hook", "command", GIT_PROGRAM, FORM_COMMAND},
    {"imap", "tunnel", GIT_PROGRAM, FORM_COMMAND},
    {"include", "path", GIT_SETTINGS, FORM_PATH},
    {"includeIf", "path", GIT_SETTINGS, FORM_PATH},
    {"init", "templateDir", GIT_TEMPLATES, FORM_PATH},
    {"instaweb", "httpd", GIT_PROGRAM, FORM_COMMAND},
    {"interactive", "diffFilter", GIT_PROGRAM, FORM_COMMAND},
    {"man", "cmd", GIT_PROGRAM, FORM_COMMAND},
    {"man", "path", GIT_PROGRAM, FORM_PROGRAM},
    {"merge", "driver", GIT_PROGRAM, FORM_COMMAND},
    {"mergetool", "cmd", GIT_PROGRAM, FORM_COMMAND},
    {"mergetool", "path", GIT_PROGRAM, FORM_PROGRAM},
    {"pager", NULL, GIT_PROGRAM, FORM_COMMAND},
    {"remote", "receivePack", GIT_PROGRAM, FORM_COMMAND},
    {"remote", "uploadPack", GIT_PROGRAM, FORM_COMMAND},
    {"sendemail", "ccCmd", GIT_PROGRAM, FORM_COMMAND},
    {"sendemail", "headerCmd", GIT_PROGRAM, FORM_COMMAND},
    {"sendemail", "sendmailCmd", GIT_PROGRAM, FORM_COMMAND},
    {"sendemail", "smtpServer", GIT_PROGRAM, FORM_PROGRAM},
    {"sendemail", "toCmd", GIT_PROGRAM, FORM_COMMAND},
    {"sequence", "editor", GIT_PROGRAM, FORM_COMMAND},
    {"submodule", "update", GIT_PROGRAM, FORM_ALIAS},
    {"tar", "command", GIT_PROGRAM, FORM_COMMAND},
    {"trailer", "cmd", GIT_PROGRAM, FORM_COMMAND},
    {"trailer", "command", GIT_PROGRAM, FORM_COMMAND},
    {"uploadpack", "packObjectsHook", GIT_PROGRAM, FORM_COMMAND},
};

/* From git(1), git-init(1) and git-var(1). */
static const struct {
    const char *name;
    enum git_use use;
    enum form form;
} git_variables[] = {
    {"EDITOR", GIT_PROGRAM, FORM_COMMAND},
    {"GIT_ASKPASS", GIT_PROGRAM, FORM_PROGRAM},
    {"GIT_CONFIG_GLOBAL", GIT_SETTINGS, FORM_PATH},
    {"GIT_CONFIG_SYSTEM", GIT_SETTINGS, FORM_PATH},
    {"GIT_EDITOR", GIT_PROGRAM, FORM_COMMAND},
    {"GIT_EXEC_PATH", GIT_HELPERS, FORM_PATH},
    {"GIT_EXTERNAL_DIFF", GIT_PROGRAM, FORM_COMMAND},
    {"GIT_PAGER", GIT_PROGRAM, FORM_COMMAND},
    {"GIT_PROXY_COMMAND", GIT_PROGRAM, FORM_PROGRAM},
    {"GIT_SEQUENCE_EDITOR", GIT_PROGRAM, FORM_COMMAND},
    {"GIT_SSH", GIT_PROGRAM, FORM_PROGRAM},
    {"GIT_SSH_COMMAND", GIT_PROGRAM, FORM_COMMAND},
    {"GIT_TEMPLATE_DIR", GIT_TEMPLATES, FORM_PATH},
    {"PAGER", GIT_PROGRAM, FORM_COMMAND},
    {"SSH_ASKPASS", GIT_PROGRAM, FORM_PROGRAM},
    {"VISUAL", GIT_PROGRAM, FORM_COMMAND},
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

static bool is_lfs_filter(const char *name)
{
    const char *key = after(name, "filter.lfs.");
    return key && (streq(key, "process") || streq(key, "smudge") || streq(key, "clean"));
}

static void add_setting(const struct source *source, const char *name, const char *value)
{
    if (value && *value && is_lfs_filter(name))
        source->places->uses_lfs = true;
    EACH_OF (key, keys)
        if (value && same_initial(name, key->section) && gitconfig_is(name, key->section, key->key))
            add_value(source, key->use, key->form, value);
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
    EACH_OF (known, git_variables) {
        const char *value = variable(g, known->name);
        source.name = known->name;
        if (value)
            add_value(&source, known->use, known->form, value);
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
