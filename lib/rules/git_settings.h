/* Finds the files and folders that git's settings and variables name. Whatever cannot be read in
 * full goes to note_unread. */
#pragma once

#include "rules/gather.h"

enum git_use {
    GIT_SETTINGS, /* a further configuration file; its path is absolute */
    GIT_HOOKS,
    GIT_TEMPLATES,
    GIT_PROGRAM,
    GIT_HELPERS,  /* the folder of git's own programs */
    GIT_PATTERNS, /* ignored names, or attributes */
    GIT_WORKTREE, /* relative to the git folder */
};

/* A relative path is seen from the folder in which git runs its programs. */
struct git_place {
    enum git_use use;
    const char *path;
};

struct git_places {
    struct git_place *at;
    size_t n, room;
    bool quiet; /* they are only to be granted, so what is unread does no harm */
    bool no_includes;
    bool uses_lfs; /* the settings define a filter for git-lfs */
};

/* Adds what `file` names, with all that it includes, whatever the condition. */
void git_read_settings(struct gatherer *g, struct git_places *places, const char *file);

/* The same for the system's and the user's files in their usual places. */
void git_read_usual_settings(struct gatherer *g, struct git_places *places);

/* The same for the launcher's variables, which git outside the cage is taken to share. */
void git_read_environment(struct gatherer *g, struct git_places *places);

/* The text of one of git's files, or NULL. */
const char *git_read_file(struct gatherer *g, const char *path, bool quiet);
