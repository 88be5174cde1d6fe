#include "judge/config.h"

#include "base/text.h"
#include "judge/keys.h"
#include "judge/url.h"
#include "rules/gitconfig.h"

#include <stdlib.h>

typedef VEC(struct setting) settings;

struct config {
    settings all;
    settings by_name;  /* then by value */
    settings by_value; /* by section, key and value, whatever the subsection */
    strings remotes;   /* those that have a URL, sorted */
    const struct setting *worktree;
    size_t bad_line;
};

struct judge {
    struct ctx *cx;
    struct config_change change;
    struct config old, new;
    struct config_verdict verdict;
};

static int text_order(const char *a, const char *b)
{
    if (a && b)
        return strcmp(a, b);
    return (a != NULL) - (b != NULL);
}

static int name_order(const void *first, const void *second)
{
    const struct setting *a = first, *b = second;
    int order = strcmp(a->name, b->name);
    return order ? order : text_order(a->value, b->value);
}

static int value_order(const void *first, const void *second)
{
    const struct setting *a = first, *b = second;
    int order = strcmp(a->section, b->section);
    if (!order)
        order = strcmp(a->key, b->key);
    if (!order)
        order = text_order(a->older_value, b->older_value);
    return order ? order : text_order(a->value, b->value);
}

typedef int comparison(const void *, const void *);

static settings sorted(struct ctx *cx, const settings *list, comparison *order)
{
    settings copy = {0};
    EACH (setting, *list)
        PUSH(cx, copy, *setting);
    if (copy.n)
        qsort(copy.at, copy.n, sizeof *copy.at, order);
    return copy;
}

static bool has_setting(const settings *list, const struct setting *setting, comparison *order)
{
    return list->n && bsearch(setting, list->at, list->n, sizeof *list->at, order);
}

static void sort_names(strings *names)
{
    if (names->n)
        qsort(names->at, names->n, sizeof *names->at, strings_order);
}

static bool has_name(const strings *names, const char *name)
{
    return names->n && bsearch(&name, names->at, names->n, sizeof *names->at, strings_order);
}

static struct setting split_name(struct ctx *cx, struct variable read, const char *older_value)
{
    struct setting setting = {read.name, read.value, older_value, "", NULL, read.name};
    const char *first = strchr(read.name, '.'), *last = strrchr(read.name, '.');
    if (!first)
        return setting;
    setting.section = substring(cx, read.name, (size_t)(first - read.name));
    setting.key = last + 1;
    if (first != last)
        setting.subsection = substring(cx, first + 1, (size_t)(last - first - 1));
    return setting;
}

static bool is_of_remote(const struct setting *setting)
{
    return setting->subsection && streq(setting->section, "remote");
}

/* git ignores a remote whose name starts with "/". An empty URL undoes the others in some versions.
 */
static strings remotes_with_url(struct ctx *cx, const settings *all)
{
    strings given = {0}, emptied = {0}, remotes = {0};
    EACH (setting, *all) {
        if (!is_of_remote(setting) || !streq(setting->key, "url") || *setting->subsection == '/')
            continue;
        if (setting->value && *setting->value)
            PUSH(cx, given, setting->subsection);
        else
            PUSH(cx, emptied, setting->subsection);
    }
    sort_names(&emptied);
    EACH (name, given)
        if (!has_name(&emptied, *name))
            PUSH(cx, remotes, *name);
    sort_names(&remotes);
    return remotes;
}

static struct config read_config(struct ctx *cx, const char *bytes, size_t size)
{
    struct config config = {0};
    if (!size)
        return config;
    struct gitconfig read = gitconfig_parse(cx, bytes, size);
    config.bad_line = read.bad_line;
    if (read.bad_line)
        return config;
    struct gitconfig older = gitconfig_parse_older(cx, bytes, size);
    for (size_t i = 0; i < read.settings.n; i++)
        PUSH(cx, config.all, split_name(cx, read.settings.at[i], older.settings.at[i].value));
    EACH (setting, config.all)
        if (streq(setting->name, "core.worktree"))
            config.worktree = setting;
    config.remotes = remotes_with_url(cx, &config.all);
    return config;
}

static bool refuse(struct judge *j, const char *reason)
{
    j->verdict = (struct config_verdict){.refusal = reason};
    return false;
}

static settings fixed_settings(struct judge *j, const struct config *config)
{
    settings fixed = {0};
    EACH (setting, config->all)
        if (setting_kind(setting, &j->change) == SETTING_FIXED)
            PUSH(j->cx, fixed, *setting);
    return fixed;
}

static bool is_same(const struct setting *a, const struct setting *b)
{
    return name_order(a, b) == 0 && value_order(a, b) == 0;
}

static bool check_fixed_settings(struct judge *j)
{
    settings old = fixed_settings(j, &j->old), new = fixed_settings(j, &j->new);
    size_t i = 0;
    while (i < old.n && i < new.n &&is_same(&old.at[i], &new.at[i]))
        i++;
    if (i == old.n && i == new.n)
        return true;
    const char *name = old.n > new.n ? old.at[i].name : new.at[i].name;
    return refuse(j, format(j->cx, "this change to %s is not known to be harmless", name));
}

static bool check_url(struct judge *j, const char *key, const char *text, bool is_url)
{
    struct git_url url;
    if (!git_url_parse(j->cx, text, &url))
        return refuse(j, format(j->cx,
                                "%s would lead to neither a plain path nor a plain https, http, "
                                "ssh or git URL",
                                key));
    if (url.path) {
        PUSH(j->cx, j->verdict.pointers,
             (struct git_pointer){POINTS_TO_REMOTE, key, url.path, is_url});
        return true;
    }
    if (run_reaches(j->change.policy, &url.host))
        return true;
    return refuse(j, format(j->cx,
                            "%s would lead to a host that this run cannot reach; to allow it, add "
                            "--allow-host %s",
                            key, url.host.text));
}

/* "." is the repository itself. */
static bool is_taken_for_url(const struct config *config, const char *remote)
{
    return !streq(remote, ".") && !has_name(&config->remotes, remote);
}

static bool check_remote(struct judge *j, const char *key, const char *remote)
{
    return !is_taken_for_url(&j->new, remote) || check_url(j, key, remote, false);
}

static bool check_setting(struct judge *j, const struct setting *setting)
{
    if (is_of_remote(setting) && !has_setting(&j->old.by_name, setting, name_order)) {
        if (!check_remote(j, setting->name, setting->subsection))
            return false;
    }
    /* Renaming a remote or a branch moves its values to another subsection. */
    if (has_setting(&j->old.by_value, setting, value_order))
        return true;
    switch (setting_kind(setting, &j->change)) {
    case SETTING_URL:
        return check_url(j, setting->name, setting->value, true);
    case SETTING_REMOTE:
        return check_remote(j, setting->name, setting->value);
    default:
        return true;
    }
}

static void add_worktree(struct ctx *cx, const struct setting *setting, git_pointers *pointers)
{
    if (setting && setting->value)
        PUSH(cx, *pointers,
             (struct git_pointer){POINTS_TO_WORKTREE, setting->name, setting->value, false});
}

static bool check_change(struct judge *j)
{
    if (j->old.bad_line)
        return refuse(j, format(j->cx, "its line %zu cannot be read", j->old.bad_line));
    if (j->new.bad_line)
        return refuse(j, format(j->cx, "the new line %zu cannot be read", j->new.bad_line));
    if (!check_fixed_settings(j))
        return false;
    j->old.by_name = sorted(j->cx, &j->old.all, name_order);
    j->old.by_value = sorted(j->cx, &j->old.all, value_order);
    EACH (setting, j->new.all)
        if (!check_setting(j, setting))
            return false;
    EACH (remote, j->old.remotes)
        if (!check_remote(j, format(j->cx, "removing remote.%s.url", *remote), *remote))
            return false;
    if (!j->old.worktree || !j->new.worktree || !is_same(j->old.worktree, j->new.worktree))
        add_worktree(j->cx, j->new.worktree, &j->verdict.pointers);
    return true;
}

struct config_verdict judge_config(struct ctx *cx, struct config_change change)
{
    struct judge j = {
        .cx = cx,
        .change = change,
        .old = read_config(cx, change.old, change.old_size),
        .new = read_config(cx, change.new, change.new_size),
    };
    check_change(&j);
    return j.verdict;
}

static void add_if_local(struct ctx *cx, const char *key, const char *text, bool is_url,
                         git_pointers *pointers)
{
    struct git_url url;
    if (git_url_parse(cx, text, &url) && url.path)
        PUSH(cx, *pointers, (struct git_pointer){POINTS_TO_REMOTE, key, url.path, is_url});
}

bool find_pointers(struct ctx *cx, const char *bytes, size_t size, git_pointers *pointers)
{
    struct config config = read_config(cx, bytes, size);
    EACH (setting, config.all) {
        if (is_of_remote(setting) && is_taken_for_url(&config, setting->subsection))
            add_if_local(cx, setting->name, setting->subsection, false, pointers);
        enum setting_kind kind = setting_kind(setting, &(struct config_change){0});
        if (kind == SETTING_URL)
            add_if_local(cx, setting->name, setting->value, true, pointers);
        if (kind == SETTING_REMOTE && is_taken_for_url(&config, setting->value))
            add_if_local(cx, setting->name, setting->value, false, pointers);
    }
    add_worktree(cx, config.worktree, pointers);
    return !config.bad_line;
}
