/* Any ptrace stop ends some waits with EINTR, which the program would never have seen untraced. */
#pragma once

#include "tracer/control/recorder.h"

/* At a stop that runs no handler: has the kernel make the interrupted call again. */
void waits_restart(Thread *thread);

/* Shorten the timeout of a restarted call by the time it has waited, and put the argument back. */
void waits_before_syscall(Thread *thread);
void waits_after_syscall(Thread *thread);
/* For a thread that is being let go, if its caller will not look at the argument again. */
void waits_shorten_for_good(Thread *thread);

/* Whether the thread will make its last system call again when it goes on. */
bool waits_will_restart(Thread *thread);
