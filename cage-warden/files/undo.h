/* Keeps originals, for fs.undo and for a git command that may have to be taken back. Each keep_
 * function comes just before its change, and returns 0, the error with which the call must fail, or
 * LOOK_AGAIN. */
#pragma once

#include "cage-warden/files/place.h"
#include "undo/journal.h"

/* An earlier run's warden outlasts its command. Until it has sealed its journal, it would take our
 * changes for that run's. */
void undo_await_ending_runs(const struct run *run);

bool undo_begin(struct ctx *cx, struct warden *w);

/* Once the run has its root, in which the journal then finds folders. */
void undo_enter_root(struct warden *w);

/* Waits for the changes that are under way, and seals the journal. */
void undo_end(struct warden *w);

bool is_journaled(struct call *call, const struct place *place);

/* For these, the caller holds the lock of the folder. */
long keep_absence(struct call *call, const struct place *place);
long keep_moved(struct call *call, const struct place *place);
long keep_removed(struct call *call, const struct place *place, struct removal *removal);
void note_removal(struct call *call, struct removal *removal, bool removed);

/* `fd` stands for the file that is about to change. */
long keep_changed(struct call *call, const struct place *place, int fd, enum file_change change);
