/* Landlock's rules are on inodes, so the proxy cannot read a resolver file that has been replaced.
 * It then has names looked up by a new process, confined as it was itself but to the new files.
 * The one that starts those can write no file, and takes nothing from the proxy but a socket. */
#pragma once

#include "base/ctx.h"

/* Before any thread is started. Confines this process to reading what a lookup needs. */
bool confine_to_lookups(struct ctx *cx, int landlock_abi);
