/* Reads a Seatbelt profile and judges operations by it. It shares no code with the writer, and
 * knows only the forms that the writer is meant to use. */
#pragma once

#include "darwin/description.h"
#include "darwin/macos.h"
#include "plan_support.h"

#include <regex.h>

#define USER_TMP "/private/var/folders/ab/cd/T"

struct form {
    const char *word, *text; /* a symbol, a string, or neither for a list */
    VEC(struct form *) items;
    regex_t *regex;
};

static inline const char *skip_blanks(const char *at)
{
    while (*(at += strspn(at, " \n")) == ';')
        at += strcspn(at, "\n");
    return at;
}

static inline const char *read_string(struct ctx *cx, const char **at)
{
    enum { READER_BUFFER = 1024 };
    char *text = alloc(cx, READER_BUFFER, 1);
    size_t n = 0;
    for (++*at; **at != '"'; ++*at) {
        if (!**at || n == READER_BUFFER - 1)
            cr_assert_fail("a string is open or too long: %s", text);
        if (after(*at, "\\x")) {
            text[n++] = (char)strtol(substring(cx, *at + 2, 2), NULL, 16);
            *at += 3;
        } else {
            *at += **at == '\\';
            text[n++] = **at;
        }
    }
    ++*at;
    return text;
}

static inline struct form *read_form(struct ctx *cx, const char **at)
{
    struct form *form = alloc(cx, 1, sizeof *form);
    if (**at == '"') {
        form->text = read_string(cx, at);
    } else if (**at == '(') {
        for (++*at; *(*at = skip_blanks(*at)) != ')';)
            PUSH(cx, form->items, read_form(cx, at));
        ++*at;
    } else {
        form->word = substring(cx, *at, strcspn(*at, " \n()\";"));
        if (!*form->word)
            cr_assert_fail("unbalanced before <%.40s>", *at);
        *at += strlen(form->word);
    }
    if (form->items.n && streq(form->items.at[0]->word, "string-append")) {
        form->text = "";
        for (size_t i = 1; i < form->items.n; i++)
            form->text = format(cx, "%s%s", form->text, form->items.at[i]->text);
    }
    return form;
}

static inline struct form *read_profile(struct ctx *cx, const char *text)
{
    struct form *profile = alloc(cx, 1, sizeof *profile);
    while (*(text = skip_blanks(text)))
        PUSH(cx, profile->items, read_form(cx, &text));
    return profile;
}

struct attempt {
    const char *operation, *path, *vnode;
};

static inline void free_regex(void *regex)
{
    regfree(regex);
}

static inline bool regex_matches(struct ctx *cx, struct form *form, const char *path)
{
    if (!form->regex) {
        form->regex = alloc(cx, 1, sizeof *form->regex);
        cr_assert_eq(regcomp(form->regex, form->text, REG_EXTENDED | REG_NOSUB), 0, "%s",
                     form->text);
        own(cx, form->regex, free_regex);
    }
    return !regexec(form->regex, path, 0, NULL, 0);
}

/* As on a volume that ignores case. Regexes are taken to heed it, which is the worse for us. */
static inline bool within_any_case(const char *path, const char *folder)
{
    size_t length = streq(folder, "/") ? 0 : strlen(folder);
    return !strncasecmp(path, folder, length) && (!path[length] || path[length] == '/');
}

static inline bool passes(struct ctx *cx, const struct form *filter, const struct attempt *a)
{
    const char *kind = filter->items.at[0]->word;
    size_t passed = 0;
    for (size_t i = 1; i < filter->items.n; i++) {
        struct form *item = filter->items.at[i];
        passed += after(kind, "require-")      ? passes(cx, item, a)
                  : streq(kind, "literal")     ? !strcasecmp(item->text, a->path)
                  : streq(kind, "subpath")     ? within_any_case(a->path, item->text)
                  : streq(kind, "global-name") ? streq(item->text, a->path)
                  : streq(kind, "regex")       ? regex_matches(cx, item, a->path)
                  : streq(kind, "vnode-type")  ? streq(item->word, a->vnode)
                                               : false; /* not about files */
    }
    return streq(kind, "require-not")   ? !passed
           : streq(kind, "require-all") ? passed == filter->items.n - 1
                                        : passed > 0;
}

/* How closely a rule that applies names the operation: 0 for a rule that does not apply. */
static inline int closeness(struct ctx *cx, const struct form *rule, const struct attempt *a)
{
    int named = 0;
    bool filtered = false, passed = false;
    for (size_t i = 1; i < rule->items.n; i++) {
        const char *word = rule->items.at[i]->word;
        if (!word) {
            filtered = true;
            passed = passed || (named && passes(cx, rule->items.at[i], a));
        } else if (streq(word, a->operation))
            named = 3;
        else if (!named && strchr(word, '*') && !strncmp(word, a->operation, strlen(word) - 1))
            named = 2;
        else if (streq(word, "default"))
            named = 1;
    }
    return !filtered || passed ? named : 0;
}

/* Accounts differ on whether a later rule on a family beats one on its member, so a profile must
 * mean the same either way. */
static inline bool profile_allows(struct ctx *cx, const struct form *profile, struct attempt a)
{
    bool by_order = false, by_name = false;
    int closest = 1;
    EACH (rule, profile->items) {
        int close = closeness(cx, *rule, &a);
        bool allows = streq((*rule)->items.at[0]->word, "allow");
        by_order = close ? allows : by_order;
        if (close >= closest) {
            by_name = allows;
            closest = close;
        }
    }
    if (by_order != by_name)
        cr_assert_fail("%s of %s is ambiguous", a.operation, a.path);
    return by_order;
}

/* The file system in memory, as a Mac. */
static const struct view plain_disk = {fake_look, fake_read_link,  fake_read_file,
                                       fake_list, fake_folds_case, fake_home_of};

static inline struct node as_mac_look(const char *path)
{
    return mac_look(&plain_disk, path);
}

static inline const char *as_mac_read_link(struct ctx *cx, const char *path)
{
    return mac_read_link(cx, &plain_disk, path);
}

static inline folder_entries as_mac_list(struct ctx *cx, const char *path, size_t most)
{
    return mac_list(cx, &plain_disk, path, most);
}

static inline struct facts *mac(struct ctx *cx)
{
    static const struct view view = {as_mac_look, as_mac_read_link, fake_read_file,
                                     as_mac_list, fake_folds_case,  fake_home_of};
    struct facts *facts = host(cx, HAS_SEATBELT | HAS_NPROC);
    disk.folds_case = facts->macos = true;
    facts->system = &macos_system;
    facts->view = &view;
    facts->host_tmp = "/private/tmp";
    facts->user_tmp = USER_TMP;
    return facts;
}

static inline struct form *profile_of(struct ctx *cx, const struct plan *plan)
{
    return read_profile(cx, seatbelt_profile(cx, plan));
}
