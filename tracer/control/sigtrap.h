/*
 * The program's own use of SIGTRAP. To raise one of our traps the kernel unblocks that signal, and
 * drops its handler if it was blocked or ignored, so the controller keeps the true state.
 */
#pragma once

#include "tracer/control/recorder.h"

bool sigtrap_is_ignored(const Thread *thread);
bool sigtrap_is_caught(const Thread *thread);

/* For a process that has yet to run into a trap. */
void sigtrap_learn(Thread *thread);
/* After a trap of ours. */
void sigtrap_repair(Thread *thread);
/* Ignores it in the kernel again, if the program does. No other thread may be running. */
void sigtrap_settle(Thread *thread);

/* Around the program's rt_sigaction for it. */
void sigtrap_before_action(Thread *thread);
void sigtrap_after_action(Thread *thread);
