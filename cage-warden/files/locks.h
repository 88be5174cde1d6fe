/* Locks on folders, which keep the run from racing its own calls. Every call that places a name
 * holds the lock of that name's folder, as it does in the kernel. So while a call holds a folder's
 * lock, the run can take a name there away, but not give it a new meaning.
 *
 * No move that is allowed changes whether anything in the moved folder is protected: a verdict on
 * a folder that we hold open stays true wherever it goes. That covers what lies below the folder,
 * and not its parent.
 *
 * What does protect more, such as a new repository, happens while no other change is under way.
 * For that, every change holds one further lock, on all the trees. */
#pragma once

#include "cage-warden/call.h"

struct file_id {
    uint64_t device, inode;
};
typedef VEC(struct file_id) file_ids;

static inline bool same_file(struct file_id a, struct file_id b)
{
    return a.device == b.device && a.inode == b.inode;
}

/* Takes all at once, so there is no deadlock. `LOCKED lock = lock_folders(...)` lets go at the end
 * of the scope. A call takes one lock at a time. */
struct folder_lock *lock_folders(struct call *call, const struct file_id *folders, size_t count);
struct folder_lock *lock_folder(struct call *call, int folder); /* it must stay open meanwhile */
void unlock_folders(struct folder_lock **lock);
#define LOCKED __attribute__((cleanup(unlock_folders))) struct folder_lock *

/* Shared, unless the call has asked to be alone. Fails if another call takes too long. */
bool lock_trees(struct call *call);
void unlock_trees(struct call *call);

/* If this is false, the guard must return LOOK_AGAIN, and will be alone then. */
bool be_alone(struct call *call);
