/* Reads the syntax of git-config(1), and the words of the shell commands in it. */
#pragma once

#include "policy/policy.h"

/* Each name repeats its header, so a long one would multiply the text. These bound one header, and
 * all of the repeats. */
enum { GITCONFIG_MOST_HEADER = 4096, GITCONFIG_MOST_NAMES = 16 << 20 };

struct gitconfig {
    /* As `git config --list` shows them: a name is "section.subsection.key", in lower case but for
     * a quoted subsection. A key with no "=" has a NULL value. Includes are not followed. */
    variables settings;
    size_t bad_line; /* the first that cannot be read, from 1; `settings` ends there. Else 0. */
};

/* Accepts what git accepts, within those bounds, but for a NUL, at which git cuts a text short. */
struct gitconfig gitconfig_parse(struct ctx *cx, const char *bytes, size_t length);

/* The same settings as git before 2.45 reads them: a tab or a carriage return between a value's
 * unquoted words becomes a space. */
struct gitconfig gitconfig_parse_older(struct ctx *cx, const char *bytes, size_t length);

/* Whether `name` is in `section` and ends in `key`, whatever its subsection. NULL is any key. */
bool gitconfig_is(const char *name, const char *section, const char *key);

/* The words of a shell command, without their quotes, up to the first operator. Nothing is
 * expanded. */
strings gitconfig_words(struct ctx *cx, const char *command);
