/* The program's system calls that the controller has to know of. */
#pragma once

#include "tracer/control/recorder.h"

/* The thread is about to run a syscall instruction. Gives false if it has to ask again first. */
bool system_calls_before(Thread *thread);

/* Handles a stop at the start or end of a call, up to resuming the thread. */
void system_calls_handle(Thread *thread);
