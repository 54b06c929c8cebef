/* Errors for people: one line, "cause; remedy". */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets the error and returns false. */
bool store_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
