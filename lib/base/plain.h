/* On Linux, cage-exec holds only the plain launch, and hands any other over to cage-launch: one
 * with an approval, --violations, credentials, rules for requests or ports, or inside a cage. */
#pragma once

#include <stdbool.h>

/* Constant in each program, so the linker leaves out the steps that stand behind it. */
extern const bool is_plain_launcher;
