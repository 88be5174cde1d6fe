/* The judge of tracked files: it accepts what the host has had, and what the user has vouched for.
 */
#pragma once

#include "cage-warden/git/content.h"
#include "cage-warden/git/protected.h"

bool is_known_version(struct call *call, const char *path, struct protection protection,
                      struct content content);

/* Only for what is protected at that path. */
void record_version(struct call *call, const char *path, struct content content);

/* Records the protected files at the top of each writable tree, beside the run. */
void start_recording_versions(struct warden *w);
void finish_recording_versions(void);

/* Starts the thread for that, while no call is waiting for us yet. */
void prepare_to_record_versions(const struct warden *w);
