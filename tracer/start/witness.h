/*
 * A signal for the front's process group has reached the program too, and one for the front alone
 * has not. Nothing in the signal says which it is, so an idle process in the group is asked.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef struct {
	pid_t pid; /* 0 if there is none, and then no signal is taken to be the group's */
	int socket;
} Witness;

/* The signals that it will be asked about must be blocked. */
void witness_init(Witness *witness);
void witness_deinit(Witness *witness);

/* Whether the signal that the front has just taken went to the whole group. */
bool witness_saw(const Witness *witness, int signal);
