/* The stacks of stopped threads: taking them, and printing them. */
#pragma once

#include "tracer/space/space.h"

GArray *stacks_new(void);
/* Appends the stack of each of the Tracees, and counts it as a sample. */
void stacks_take(GArray *stacks, Space *space, const GPtrArray *threads);
/* To standard output, by thread id. */
bool stacks_print(GArray *stacks, Inventory *inventory, GError **error);
