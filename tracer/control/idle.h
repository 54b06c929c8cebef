/* What the controller does between stops. */
#pragma once

#include "tracer/control/recorder.h"

/* Returns when a stop is ready, `interrupted` is set, or nothing is left but to sleep. */
void idle_until_stop(Recorder *recorder, const volatile sig_atomic_t *interrupted);
