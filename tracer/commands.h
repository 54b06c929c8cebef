/* The commands that work on processes. Each reports its own errors and returns the exit status. */
#pragma once

#include "tracer/settings.h"

int command_record(const Settings *settings);

/* `output` is a database to store the stacks in as well, or NULL. */
int command_snapshot(int pid, const char *output);
int command_core(const char *path, const char *output);
