/*
 * Any ptrace stop ends some waits with EINTR, and cuts a long write short, which the program would
 * never have seen untraced. The call is made again, for what is left of its time or of its bytes.
 */
#pragma once

#include "tracer/control/recorder.h"

/* At a stop that runs no handler: has the kernel make the interrupted call again. */
void waits_restart(Thread *thread);
/* The same for a call that has returned already, to `pc`. */
void waits_reenter(Thread *thread, uint64_t pc);
/* At a stop that does run a handler, once the thread is out of the stubs. */
void waits_abandon(Thread *thread);

/* Change the arguments of a restarted call, and put them back. */
void waits_before_syscall(Thread *thread);
void waits_after_syscall(Thread *thread);
/* For a thread that is being let go, whose arguments cannot be put back. */
void waits_let_go(Thread *thread);

/* Ends the restarted waits on sockets whose time is up. */
void waits_tick(Recorder *recorder);

/* Whether the thread will make its last system call again when it goes on. */
bool waits_will_restart(Thread *thread);
