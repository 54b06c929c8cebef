/* A core file, read as an address space and its threads. */
#pragma once

#include "tracer/space/space.h"

/*
 * Gives the space its memory and areas, and appends a Tracee with its registers for each thread. A
 * core that is cut short, or whose files have changed, is read as far as it is right, and sets
 * `damage`.
 */
bool core_open(const char *path, Space *space, GArray *threads, GError **damage, GError **error);
