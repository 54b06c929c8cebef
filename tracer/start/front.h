/*
 * The front is the process that the user started and may kill, and the launched program's parent.
 * It stands in for the program: it passes signals on, and ends as the program did.
 */
#pragma once

#include <sys/types.h>

/* Before the controller is forked. `program` is 0 for --attach. */
void front_block_signals(pid_t program);
/* Waits for both, and gives the exit status or dies as the program did. */
int front_run(pid_t program, pid_t controller);
