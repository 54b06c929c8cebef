/* The database's name: its default, and %p, %h and %r. */
#pragma once

#include <glib.h>

/*
 * What Settings.output holds, from the value of -o or from NULL. Under MPI the default has the rank
 * in it. The caller frees it.
 */
char *output_name_pattern(const char *given);

/* The database to read when none is named. The caller frees it. */
char *output_name_to_read(void);
