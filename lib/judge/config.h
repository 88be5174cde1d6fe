/* Judges a change to a repository's configuration by its content. Pure. */
#pragma once

#include "policy/policy.h"

/* A path on this host that a setting names. The caller judges where it leads. */
struct git_pointer {
    enum { POINTS_TO_REMOTE, POINTS_TO_WORKTREE } kind;
    const char *key;
    const char
        *path;   /* may be relative: a remote to the work tree, a work tree to the git folder */
    bool is_url; /* else a remote's name, which git takes for a path while it has no URL */
};
typedef VEC(struct git_pointer) git_pointers;

struct config_change {
    const char *old, *new;
    size_t old_size, new_size;
    bool is_new_repository;      /* the run has made it */
    bool user_has_lfs;           /* git outside already runs git-lfs in any repository */
    const struct policy *policy; /* of which only net is read */
    bool may_be_bare;
};

struct config_verdict {
    const char *refusal;   /* why, with the key but never a value; NULL if it is harmless... */
    git_pointers pointers; /* ...provided that these are */
};

struct config_verdict judge_config(struct ctx *cx, struct config_change change);

/* All that a configuration names, changed or not. False if it cannot be read. */
bool find_pointers(struct ctx *cx, const char *bytes, size_t size, git_pointers *pointers);

/* Whether the bytes are the hook that some version of git-lfs installs under that name. */
bool is_lfs_hook(const char *name, const char *bytes, size_t size);
