#include "store/output.h"

#include "store/base/error.h"
#include "store/format.h"
#include "store/write/bulk_tables.h"
#include "store/write/catalog.h"
#include "store/write/draft.h"
#include "store/write/summary.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct Output {
	char *shown; /* as the user gave it */
	char *path;  /* where a symbolic link leads, so that the link stays */
	char *old_path;
	char *summary;
};

static bool check_replaceable(const char *path, FileKind kind, GError **error)
{
	switch (kind) {
	case FILE_UNREADABLE:
		return store_fail(error, "cannot look at %s: %s; choose another path with -o", path,
				  g_strerror(errno));
	case FILE_FOLDER:
		return store_fail(error, "%s is a folder; name a file with -o", path);
	case FILE_FOREIGN:
		return store_fail(
			error,
			"%s exists and is not a ptstack database; move it or choose another "
			"path with -o",
			path);
	default:
		return draft_may_replace(path) ||
		       store_fail(error, "%s belongs to another user; choose another path with -o",
				  path);
	}
}

/* Sets `has_earlier` if there is a database at the path. */
static bool check_paths(const Output *output, bool keep_old, bool *has_earlier, GError **error)
{
	FileKind kind = format_identify(output->path);
	*has_earlier = kind == FILE_DATABASE;
	return check_replaceable(output->shown, kind, error) &&
	       (!keep_old || !*has_earlier ||
		check_replaceable(output->old_path, format_identify(output->old_path), error));
}

static bool fail_to_write(const Output *output, int cause, bool has_earlier, GError **error)
{
	return store_fail(error, "cannot write %s: %s%s; %s", output->shown, g_strerror(cause),
			  has_earlier ? " (the earlier database is kept)" : "",
			  draft_remedy(cause));
}

Output *output_open(const char *path, GError **error)
{
	g_autoptr(Output) output = g_new0(Output, 1);
	output->shown = g_strdup(path);
	output->path = draft_destination(path);
	output->old_path = g_strconcat(output->path, ".old", NULL);

	bool has_earlier;
	if (!check_paths(output, true, &has_earlier, error))
		return NULL;
	g_autoptr(Draft) trial = draft_new(output->path);
	if (!trial) {
		fail_to_write(output, errno, has_earlier, error);
		return NULL;
	}
	return g_steal_pointer(&output);
}

void output_free(Output *output)
{
	if (!output)
		return;
	g_free(output->shown);
	g_free(output->path);
	g_free(output->old_path);
	g_free(output->summary);
	g_free(output);
}

/*
 * SQLite pairs a journal with whichever file has the database's name, so one left by a program that
 * edited the earlier database would be applied to the new one. With no `to` they are removed.
 */
static void move_journals(const char *from, const char *to)
{
	static const char *const suffixes[] = { "-journal", "-wal", "-shm" };
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		g_autofree char *source = g_strconcat(from, suffixes[i], NULL);
		g_autofree char *target = to ? g_strconcat(to, suffixes[i], NULL) : NULL;
		if (!target)
			unlink(source);
		else if (rename(source, target) != 0)
			unlink(target);
	}
}

static bool move_database(const char *from, const char *to)
{
	if (rename(from, to) != 0)
		return false;
	move_journals(from, to);
	return true;
}

/* Returns false with errno set. */
static bool publish(const Output *output, Draft *draft, bool keep_old)
{
	if (!draft_seal(draft))
		return false;
	bool moved = keep_old && move_database(output->path, output->old_path);
	/* Another recording to this path may have moved the earlier file already. */
	if (keep_old && !moved && errno != ENOENT)
		return false;
	move_journals(output->path, NULL);
	if (draft_publish(draft))
		return true;
	int cause = errno;
	if (moved)
		move_database(output->old_path, output->path);
	errno = cause;
	return false;
}

bool output_save(Output *output, Profile *profile, bool keep_old, GError **error)
{
	profile_freeze(profile);
	g_autoptr(StackSums) stacks = stack_sums_start(profile);
	g_autofree FunctionTotals *totals = totals_by_function(profile);
	g_auto(Catalog) catalog = { 0 };
	if (!catalog_init(&catalog, profile, totals, error)) {
		g_prefix_error(error, "cannot build %s, so that path is left as it was; ",
			       output->shown);
		return false;
	}

	g_autoptr(Draft) draft = draft_new(output->path);
	int cause = errno;
	if (draft) {
		PageFile file;
		page_file_begin(&file, draft->fd, catalog.image, catalog.size);
		bulk_tables_write(&file, catalog.root_pages, profile, stacks);
		cause = page_file_end(&file);
	}

	/* The run may have taken hours, and anything may be at the path by now. */
	bool has_earlier;
	if (!check_paths(output, keep_old, &has_earlier, error))
		return false;
	if (cause)
		return fail_to_write(output, cause, has_earlier, error);
	if (!publish(output, draft, keep_old && has_earlier))
		return fail_to_write(output, errno, has_earlier, error);
	g_free(output->summary);
	output->summary = summary_text(output->shown, profile, totals);
	return true;
}

void output_print_summary(const Output *output)
{
	if (output->summary)
		fputs(output->summary, stderr);
}
