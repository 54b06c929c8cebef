/* A line on standard error that shows how far a long reading command has come. */
#pragma once

#include <stdint.h>

/* Has no effect unless standard error is a terminal. Until it is called, nothing is shown. */
void progress_enable(void);

/* Cheap enough for each row of a loop, in which `done` counts up by one. */
void progress_show(const char *activity, uint64_t done, uint64_t total);

/* Call it before anything else is printed. */
void progress_clear(void);
