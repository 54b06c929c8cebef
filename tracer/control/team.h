/* Starting and ending the recording of an address space, for which all its threads must be parked.
 */
#pragma once

#include "tracer/control/recorder.h"

/* Takes over the space, and opens its memory. */
Team *team_new(Recorder *recorder, Space *space);
Team *team_fork(Team *parent, pid_t pid);
void team_copy_filters(Team *team, const Team *from);
/* Gives a forked child memory of its own, or has it let go. */
void team_furnish_child(Team *team, Team *parent, Thread *child);

void team_set_goal(Team *team, Goal goal);
/* Lets the process go, and lists it as skipped. */
void team_give_up(Team *team, Thread *thread, const char *reason);

/* So that a thread which waits for a disk does not keep the others parked. */
void team_find_stuck(Team *team);
/* Carries out the goal if all are parked. */
void team_advance(Team *team);
/* Takes the counts of a team that has no threads left, and frees it. */
void team_end(Team *team);
