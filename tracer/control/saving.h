/* From the threads' trees to the database, during the recording and at its end. */
#pragma once

#include "tracer/control/recorder.h"

/* Without harvesting, so a context that several trees hold is counted several times. */
uint64_t saving_contexts_at_most(const Recorder *recorder);
void saving_harvest(Recorder *recorder);

/* Saves from a copy of the controller, so that the program does not wait. Skips a turn if one is
 * busy. */
void saving_start(Recorder *recorder);
/* The last save, and the summary. Gives the exit status. */
int saving_finish(Recorder *recorder);

/* One line on a terminal, which saving_finish() wipes. */
void saving_show_progress(const Recorder *recorder);
