/*
 * ptstack is two processes. The front is the one that the user started and may kill; it is the
 * launched program's parent. The controller traces, from a session of its own, and lets the program
 * go if the front dies. This file carries signals and job control between them.
 */
#pragma once

#include "tracer/control/recorder.h"

/* In the front, before the controller is forked. `program` is 0 for --attach. */
void relay_block_signals(pid_t program);
/* Waits for both, and gives the exit status or dies as the program did. */
int relay_run_front(pid_t program, pid_t controller);

/* In the controller. It closes the program's files, but for `socket`, whose new number it gives. */
int relay_become_controller(pid_t front, int socket);
void relay_serve(Recorder *recorder);
void relay_note_signal(const Thread *thread, const siginfo_t *signal);
void relay_follow_root(Recorder *recorder, const Stop *stop);
/* Waits for the status of a program that had to be let go just before its end. */
void relay_finish(Recorder *recorder);
