#include "store/answers.h"
#include "store/output.h"
#include "store/read/load.h"

bool answer_merge(char **paths, const char *output_path, bool quiet, GError **error)
{
	g_autoptr(Output) output = output_open(output_path, error);
	g_autoptr(Database) first = output ? database_open(paths[0], error) : NULL;
	if (!first)
		return false;
	g_autoptr(Profile) profile = profile_new();
	for (char **path = paths; *path; path++) {
		g_autoptr(Database) database = database_open(*path, error);
		if (!database || !database_check_comparable(first, database, error) ||
		    !load_everything(profile, database, error))
			return false;
	}
	if (!output_save(output, profile, true, error))
		return false;
	if (!quiet)
		output_print_summary(output);
	return true;
}
