/* Tells the user what the filters and points did not find. */
#include "tracer/inventory/selection.h"

#include "tracer/failure.h"

static const char *first_unmatched(const Selection *selection, char *const *globs)
{
	for (; globs && *globs; globs++) {
		if (!g_hash_table_contains(selection->matched, *globs))
			return *globs;
	}
	return NULL;
}

static bool was_inlined(const GPtrArray *modules, const char *glob)
{
	for (guint i = 0; i < modules->len; i++) {
		Module *module = modules->pdata[i];
		g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&module->debug_lock);

		if (module->is_counted && debug_info_has_inlined(module->debug_info, glob))
			return true;
	}
	return false;
}

static const char *why_only_missed(const Settings *settings, const GPtrArray *modules,
				   const char *glob)
{
	if (was_inlined(modules, glob))
		return ", as every copy was inlined; count a line of it with --at, or build with "
		       "-fno-inline";
	return settings->modules ? " in the modules of --module; check the name, or widen those"
				 : "; check the name, and that the program has symbols";
}

static bool check_lines(const Selection *selection, GError **error)
{
	for (guint i = 0; i < selection->settings->lines->len; i++) {
		const SourceLine *at = &g_array_index(selection->settings->lines, SourceLine, i);
		uint32_t nearest = selection->nearest_lines[i];

		if (nearest == 0)
			return fail(error,
				    "--at %s:%u: no code comes from that file; check its name, "
				    "and build with -g",
				    at->file, at->line);
		if (nearest != at->line)
			return fail(error,
				    "--at %s:%u: that line has no code; the nearest that has "
				    "some is %s:%u",
				    at->file, at->line, at->file, nearest);
	}
	return true;
}

bool selection_check(const Selection *selection, const GPtrArray *modules, GError **error)
{
	const Settings *settings = selection->settings;
	const char *glob;

	if ((glob = first_unmatched(selection, settings->programs)) && modules->len == 0)
		return fail(error,
			    "--program '%s' matched no executable that ran; give a base "
			    "name or a whole path",
			    glob);
	if ((glob = first_unmatched(selection, settings->modules)))
		return fail(error,
			    "--module '%s' matched no executable or library; the view "
			    "modules lists them",
			    glob);
	if ((glob = first_unmatched(selection, settings->only)))
		return fail(error, "--only '%s' matched no function%s", glob,
			    why_only_missed(settings, modules, glob));
	if ((glob = first_unmatched(selection, settings->blocks)))
		return fail(error, "--blocks '%s' matched no function; check the name", glob);
	if ((glob = first_unmatched(selection, (char *[]){ settings->after_function, NULL })))
		return fail(error, "--after '%s' matched no function; check the name", glob);
	if (selection->counted == 0 && !settings->alloc && settings->sample_hz == 0 &&
	    !settings->blocks && settings->lines->len == 0)
		return fail(
			error,
			settings->skip || settings->modules
				? "no function was watched, as the filters leave none; widen them"
				: "no function was watched, as the program has neither symbols nor "
				  "unwind tables; trace a build that is not stripped");
	if (settings->alloc && selection->allocators == 0)
		return fail(error, "--alloc found neither malloc nor operator new; trace a build "
				   "that is not stripped");
	return check_lines(selection, error);
}

void selection_mention_inlined(const Selection *selection, const GPtrArray *modules)
{
	for (char **glob = selection->settings->only; glob && *glob; glob++) {
		if (g_hash_table_contains(selection->matched, *glob) && was_inlined(modules, *glob))
			say("--only '%s': there are inlined copies too, and those are not counted",
			    *glob);
	}
}
