/* The settings of git that run nothing and redirect nothing. Pure. */
#pragma once

#include "judge/config.h"

struct setting {
    const char *name, *value; /* as gitconfig_parse gives them */
    const char *older_value;  /* as git before 2.45 reads it */
    const char *section, *subsection /* or NULL */, *key;
};

enum setting_kind {
    SETTING_FIXED, /* not known to be harmless */
    SETTING_HARMLESS,
    /* Harmless if what the value names is: */
    SETTING_URL,
    SETTING_REMOTE,
    SETTING_WORKTREE,
};

enum setting_kind setting_kind(const struct setting *setting, const struct config_change *change);

bool has_control_character(const char *text);
