/* The life of a thread: its start, its children, an exec, each resumption and its end. */
#pragma once

#include "tracer/control/recorder.h"

/* With NULL for `process`, it gets a new one. */
Thread *thread_new(Team *team, pid_t pid, pid_t tid, Process *process);
void thread_free(Thread *thread);

/* Makes it the one that reads, and makes system calls, for its address space. */
void thread_take_in_hand(Thread *thread);

/* Gives it a block, if it has none, and starts its sampler once that is due. */
bool thread_equip(Thread *thread);
/* Ends the recording for the reason in errno, unless the thread was killed. Gives false. */
bool thread_lacks_memory(Thread *thread);
/* Notes its name with --per-thread. */
void thread_note_name(Thread *thread);

/* Each handles that stop, up to resuming the thread. */
void thread_forked(Thread *parent);
void thread_execed(Thread *thread);
void thread_exiting(Thread *thread);
/* Finds the child of a thread that was killed before it could report it. */
void thread_adopt_orphans(Thread *parent);

/* Resumes it, or parks it if its team is being gathered. */
void thread_continue(Thread *thread);
/* Gives a parked thread the signal that it holds. It parks again at the start of the handler. */
void thread_deliver(Thread *thread);
void thread_detach(Thread *thread);
