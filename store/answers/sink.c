#include "store/answers/sink.h"

#include "store/base/error.h"
#include "store/format.h"
#include "store/progress.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
	DEFAULT_COLUMNS = 80,
	FEWEST_COLUMNS = 40
};

static bool fail_to_write(const Sink *sink, GError **error)
{
	return store_fail(error, "cannot write %s: %s; %s", sink->path ? sink->path : "the answer",
			  g_strerror(errno), draft_remedy(errno));
}

static bool open_file(Sink *sink, GError **error)
{
	if (format_identify(sink->path) == FILE_DATABASE)
		return store_fail(error,
				  "%s is a database, which the answer would replace; choose "
				  "another path with -o",
				  sink->path);
	g_autofree char *destination = draft_destination(sink->path);
	bool is_special = g_file_test(sink->path, G_FILE_TEST_EXISTS) &&
			  !g_file_test(sink->path, G_FILE_TEST_IS_REGULAR);
	/* /dev/stdout may lead to a regular file, which its owner may be appending to. */
	if (is_special || g_str_has_prefix(sink->path, "/dev/std") ||
	    g_str_has_prefix(sink->path, "/dev/fd/"))
		sink->file = fopen(sink->path, "ae");
	else if ((sink->draft = draft_new(destination)))
		sink->file = fdopen(dup(sink->draft->fd), "w");
	return sink->file || fail_to_write(sink, error);
}

static void fit_terminal(Sink *sink)
{
	struct winsize size = { 0 };
	if (isatty(fileno(sink->file))) {
		ioctl(fileno(sink->file), TIOCGWINSZ, &size);
		sink->columns = size.ws_col ? MAX(size.ws_col, FEWEST_COLUMNS) : DEFAULT_COLUMNS;
	}
	const char *no_colour = g_getenv("NO_COLOR");
	bool colour = sink->columns && !(no_colour && *no_colour) &&
		      g_strcmp0(g_getenv("TERM"), "dumb") != 0;
	sink->bold = colour ? "\033[1m" : "";
	sink->figures = colour ? "\033[36m" : "";
	sink->plain = colour ? "\033[0m" : "";
}

Sink *sink_open(const char *path, GError **error)
{
	g_autoptr(Sink) sink = g_new0(Sink, 1);
	sink->path = g_strcmp0(path, "-") == 0 ? NULL : path;
	if (!sink->path)
		sink->file = stdout;
	else if (!open_file(sink, error))
		return NULL;
	static char buffer[1 << 16]; /* what a pipe holds */
	setvbuf(sink->file, buffer, _IOFBF, sizeof buffer);
	fit_terminal(sink);
	return g_steal_pointer(&sink);
}

bool sink_finish(Sink *sink, GError **error)
{
	progress_clear();
	if (fflush(sink->file) != 0 || ferror(sink->file))
		return errno == EPIPE || fail_to_write(sink, error);
	return !sink->draft || (draft_seal(sink->draft) && draft_publish(sink->draft)) ||
	       fail_to_write(sink, error);
}

void sink_free(Sink *sink)
{
	if (sink->file && sink->file != stdout)
		fclose(sink->file);
	g_clear_pointer(&sink->draft, draft_free);
	g_free(sink);
}
