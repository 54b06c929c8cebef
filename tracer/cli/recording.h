/* From options to the commands that work on processes. */
#pragma once

#include "tracer/cli/options.h"

/* Returns false for bad usage. Otherwise the command has run, and `status` is the exit status. */
bool run_recording_command(const Options *options, int *status, GError **error);
