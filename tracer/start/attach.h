/* Takes hold of a process that is running. */
#pragma once

#include "tracer/control/recorder.h"

/* Not "ptstack", so that whoever kills that by name leaves this process to clean up. */
#define CONTROLLER_NAME "ptrace-control"

bool attach_process(Recorder *recorder, pid_t pid, GError **error);

/* Seizes and interrupts the threads that are not traced yet. Gives how many there were. Fails the
 * recording if one is refused. */
unsigned attach_seize_threads(Team *team);
