/* fs.downloads on T1: each folder is an overlay, with the host's as its lowest layer. The others
 * lie in the private home; see download_sets.h. */
#pragma once

#include "cage-warden/files/place.h"

/* An overlay changes its layers wherever they have been moved to, and gives their files other inode
 * numbers, by which no pin is found. So no run may rename anything in them, into them or out. */
bool lies_in_download_layers(struct call *call, const struct place *place);

/* While the host's root is in view. A folder that cannot be mounted stays an ordinary one. */
void start_download_layers(struct ctx *cx, struct run *run);

/* Until this returns, threads run that see the host's files and are not confined. */
void await_download_layers(void);

/* Waits until the launcher has entered the run's root. */
void attach_download_layers(struct ctx *cx, const struct run *run);

/* Once the run has ended. Layers that hold nothing are removed. */
void release_download_layers(const struct run *run);
