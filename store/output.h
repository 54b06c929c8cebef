/* A database on its way to a path, where it appears whole or not at all. */
#pragma once

#include "store/profile.h"

typedef struct Output Output;

/* Refuses a folder that cannot be written, and a foreign file. Changes nothing. */
Output *output_open(const char *path, GError **error);
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)

/*
 * Replaces the file at the path. With `keep_old`, an earlier database there becomes PATH.old. On
 * failure both are as they were, and the error says so. Afterwards nothing can be added to the
 * profile, so a recording that goes on saves from a forked copy.
 */
bool output_save(Output *output, Profile *profile, bool keep_old, GError **error);

/* Prints to standard error what was just saved: totals, the busiest functions, a query to try. */
void output_print_summary(const Output *output);
