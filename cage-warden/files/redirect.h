/* On T2, folders of the run's own stand in for /tmp, /dev/shm, "~" and the folders in "~" that lead
 * to a grant. A name in such a host folder stays the host's only if it leads to something of the
 * run's, as it does on T1. */
#pragma once

#include "plan/plan.h"

/* The run's folder that stands in for `host_folder`, or NULL; and the reverse. */
const char *stand_in_for(const struct plan *plan, const char *host_folder);
const char *stood_in_for(const struct plan *plan, const char *own_folder);

/* The other folder in which the last name of `path` is to be looked up, or NULL. It is a stand-in,
 * or, for a name in a stand-in that stays the host's, the host's folder. `path` is clean. */
const char *redirected_parent(const struct plan *plan, const char *path);

/* Where a walk along a private path under "~" would lead, or NULL. It need not be clean. */
const char *redirected_home_path(struct ctx *cx, const struct plan *plan, const char *path);
bool lies_in_home_files(const struct plan *plan, const char *path);

/* Whether a walk along the path would be redirected, if it met no link. It need not be clean. */
bool names_redirection(const struct plan *plan, const char *absolute_path);

/* The same, for whoever would leave links to the kernel: once the run has made a link to something
 * that is redirected, any path may be. */
bool may_be_redirected(const struct plan *plan, const char *absolute_path);
void expect_redirected_links(void);
bool expects_redirected_links(void);
void note_new_link(const struct plan *plan, const char *path, const char *target);

/* Lets `folder` stand in for the listing of /proc. Every name in it leads back to /proc. */
void redirect_proc_listing(const char *folder);

/* Whether a path in the tree may ever be redirected by its text, or the tree holds /tmp, /dev/shm
 * or /proc. */
bool holds_redirection(const struct plan *plan, const char *tree);

/* Where a walk along a clean path would end if it met no link, if that is in the run's tmp or home
 * and the walk is redirected just once. Otherwise NULL. */
const char *path_in_stand_in(struct ctx *cx, const struct plan *plan, const char *path);

bool redirects_anything(const struct plan *plan);
