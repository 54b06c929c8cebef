#include "tracer/failure.h"

#include <stdio.h>

#include "store/base/text.h"

bool fail(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!*error)
		*error = g_error_new_valist(g_quark_from_static_string("tracer"), 0, format,
					    arguments);
	va_end(arguments);
	return false;
}

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *message = g_strdup_vprintf(format, arguments);
	g_autofree char *printable = text_printable(message);

	va_end(arguments);
	(void)fprintf(stderr, "ptstack: %s\n", printable);
}
