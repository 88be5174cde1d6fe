/* What the launchers make of their parsed command line. */
#pragma once

#include "launch/options.h"

/* Settles the policy and the command. Errors are "usage". */
bool check_usage(struct ctx *cx, struct options *options);

/* For --help and --version. Returns the exit status. */
int print_about(const struct options *options);
