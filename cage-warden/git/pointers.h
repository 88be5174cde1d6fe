/* The judges of git's configuration and of the files by which one git folder leads to another. Each
 * returns NULL, having pinned where the content leads, or the reason for a refusal. */
#pragma once

#include "cage-warden/git/content.h"

const char *judge_configuration(struct call *call, const char *path, struct content old,
                                struct content new);
const char *judge_dot_git(struct call *call, const char *path, struct content new);
const char *judge_commondir(struct call *call, const char *path, struct content new);
const char *judge_gitdir(struct call *call, const char *path, struct content new);

/* For a configuration or a ".git" file that was in force, and is to lie at `path`: pins where it
 * leads. False if it cannot be read, if a link has come into the way, or if it `moves` and has a
 * relative path. */
bool pin_configuration(struct call *call, const char *path, struct content content, bool moves);
bool pin_moved_dot_git(struct call *call, const char *path, struct content content);

/* Before the run first places a name: pins the local remotes of the trees' own repositories. */
void pin_hosts_remotes(struct call *call);
