/* From options to the commands that read databases. */
#pragma once

#include "tracer/cli/options.h"

/* Sets `status` to 1 if --diff found a difference that counts. */
bool run_reading_command(const Options *options, int *status, GError **error);
