#include "tracer/cli/output_name.h"

#include "tracer/failure.h"
#include "tracer/settings.h"

static const char default_name[] = "contexts.db";

/* mpirun's own variables come first, as it may run inside a Slurm job that has one task. */
static const char *mpi_rank(void)
{
	static const char *const variables[] = { "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
						 "SLURM_PROCID" };
	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		const char *rank = g_getenv(variables[i]);
		if (rank && g_ascii_string_to_unsigned(rank, 10, 0, INT32_MAX, NULL, NULL))
			return rank;
	}
	return NULL;
}

/* Replaces %LETTER, but not the letter after a %%. */
static void fill(GString *pattern, char letter, const char *value)
{
	for (size_t i = 0; i + 1 < pattern->len; i++) {
		if (pattern->str[i] != '%')
			continue;
		if (pattern->str[i + 1] == letter) {
			g_string_insert(g_string_erase(pattern, i, 2), i, value);
			i += strlen(value) - 1;
		} else {
			i++;
		}
	}
}

char *output_name_pattern(const char *given)
{
	const char *rank = mpi_rank();
	/* One rank speaks for all. */
	if (given && g_strcmp0(rank, "1") == 0 && !strstr(given, "%r") && !strstr(given, "%p"))
		say("ranks that share a folder overwrite each other's %s; put %%r in the name",
		    given);
	GString *pattern = g_string_new(given ? given : rank ? "contexts.%r.db" : default_name);
	fill(pattern, 'r', rank ? rank : "0");
	fill(pattern, 'h', g_get_host_name());
	return g_string_free(pattern, FALSE);
}

char *output_name_to_read(void)
{
	/* Slurm gives a rank even to the shell of a job, where one records and then reads. */
	g_autofree char *recorded = output_name_pattern(NULL);
	return g_strdup(g_file_test(recorded, G_FILE_TEST_EXISTS) ? recorded : default_name);
}

char *settings_output_path(const Settings *settings, int pid)
{
	GString *path = g_string_new(settings->output);
	g_autofree char *number = g_strdup_printf("%d", pid);
	fill(path, 'p', number);
	fill(path, '%', "%");
	return g_string_free(path, FALSE);
}
