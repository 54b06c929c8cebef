/* Code that is in no file: its name from the process's perf map, and how to unwind it. */
#pragma once

#include "tracer/space/space.h"

typedef struct PerfMap PerfMap;

void perf_map_free(PerfMap *map);

/* Fills in a place that lies in `area`. */
void generated_describe(Space *space, const Area *area, Place *place);

/* The rule of a frame that keeps rbp as its frame pointer. */
UnwindRule frame_pointer_rule(void);
