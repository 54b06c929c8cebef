/* System calls that wait until they have moved all their bytes, unless a stop cuts them short. */
#pragma once

#include "tracer/control/recorder.h"

/* At the end of a call. */
bool transfer_is_cut_short(Thread *thread);

/* At its start. Changes rsi and rdx so that it moves some or all of what follows `done` bytes. */
void transfer_skip(Thread *thread, uint64_t done);

/* At the end of a call for the rest, if that has moved nothing and cannot go on. */
void transfer_end(Thread *thread, int64_t result);
