/* The database's name: its default, and %p, %h and %r. */
#pragma once

#include <glib.h>

#define DEFAULT_DATABASE "contexts.db"

/*
 * What Settings.output holds, from the value of -o or from NULL. Under MPI the default has the rank
 * in it. The caller frees it.
 */
char *output_name_pattern(const char *given);
