#include "store/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum {
	ROWS_PER_UPDATE = 1 << 17
};

static bool enabled, shown;

void progress_enable(void)
{
	enabled = isatty(STDERR_FILENO);
}

void progress_show(const char *activity, uint64_t done, uint64_t total)
{
	if (!enabled || done % ROWS_PER_UPDATE != 0 || done == 0 || done > total)
		return;
	fprintf(stderr, "\rptstack: %s, %.0f%%\033[K", activity, 100.0 * done / total);
	shown = true;
}

void progress_clear(void)
{
	if (shown)
		fputs("\r\033[K", stderr);
	shown = false;
}
