/* Code that is in no file: its name from the process's perf map, and how to unwind it. */
#pragma once

#include "tracer/space/space.h"

typedef struct Generated Generated;

void generated_free(Generated *generated);

/* The span of the addresses that have been described, or an empty one. */
Range generated_span(const Space *space);
/* Forgets the places in memory that has been unmapped. */
void generated_forget(Space *space, Range range);
/* Forgets those that the perf map has since given to other code. */
void generated_refresh(Space *space);

/* Fills in a place that lies in `area`. */
void generated_describe(Space *space, const Area *area, Place *place);

/* The rules of a frame that has just been called, and of one that keeps rbp as its frame pointer.
 */
UnwindRule entry_rule(void);
UnwindRule frame_pointer_rule(void);
