/* A private home in the state folder. It is a folder that holds
 *
 *   files   the home itself, which alone a run can reach
 *   owner   the project, the command or the name: one escaped word a line
 *   linked  exists once a run has made a link from outside the home into it
 *   lock    the placeholders that launches have made in `files`; its time is the last use
 *
 * A placeholder stands where the run sees something of the host's. On T1 it is a mount point, and
 * the kernel would let another run move it, mount and all. So each launch pins the inodes that it
 * relies on, and no warden moves or removes a pinned one. Pins are locks on bytes of `lock`, and so
 * end with their run. */
#pragma once

#include "plan/plan.h"

#include <sys/types.h>

struct open_home {
    int store; /* the folder of all homes; on T1, a mount of that alone */
    int lock;
};

/* Makes the plan's home if need be, and marks it as in use until `lock` is closed everywhere. */
bool home_open(struct ctx *cx, const struct plan *plan, struct open_home *home);

/* Makes and pins the plan's entries. What is in the way of one is renamed. If no other run has
 * pins, other placeholders are removed. */
bool home_place_entries(struct ctx *cx, const struct plan *plan, struct open_home home);

/* On T2 the launcher needs none of a kept home's entries, and confines itself meanwhile. */
static inline bool warden_places_entries(const struct plan *plan)
{
    return !plan->t1 && plan->home.use == HOME_KEPT;
}

/* For a warden, with a `lock` that it has opened anew. Until it unlocks that, no launch adds a
 * pin. Returns 0, -EBUSY if the entry is pinned, or another -errno. */
long home_allow_change(int lock, int folder, const char *name);

/* If no other run uses the home and it holds only a few placeholders, removes it. A home that stays
 * may keep them, as they take long to make. `mount_point` is where the home is mounted, or NULL. */
void home_close(struct open_home home, const char *id, const char *mount_point);

/* Keeps launches out until `lock` is closed or shared. Fails if another run uses the home. */
bool home_take(int lock);
void home_share(int lock);
bool home_is_in_use(int lock);
bool home_was_removed(int lock); /* since `lock` was opened */

/* For a home that is taken, and whose `files` is gone. */
void home_remove_rest(int store, const char *id);
