/* Finds the file behind a mapping, though it was deleted or lies in another mount namespace. */
#pragma once

#include "tracer/space/space.h"

/* `fd` is the thread's descriptor for the file, or -1. NULL if it cannot be read as a module, which
 * is then listed as skipped. */
Module *module_files_open(Space *space, pid_t tid, const Area *area, int fd);
