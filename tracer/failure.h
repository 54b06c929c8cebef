/* The tracer's errors. Each message gives the cause and, after a semicolon, the remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets the error unless one is set already, since the first cause is the one to tell. Gives false.
 */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints one line on standard error, with nothing in it that a terminal would obey. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
