/* The launch, from the command line to execve. */
#pragma once

#include "launch/options.h"

/* Returns the exit status, unless this process becomes the command. */
int launch_main(enum program program, char **argv);
