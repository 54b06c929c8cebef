#include "tracer/os/headroom.h"

#include <string.h>

#include "tracer/os/procfs.h"

/* The two versions of control groups name the same things differently. */
typedef struct {
	const char *mark; /* before the group's path in /proc/PID/cgroup */
	const char *root, *limit, *usage;
	const char *reclaimable[2]; /* lines of memory.stat */
} Hierarchy;

static const Hierarchy HIERARCHIES[] = {
	{ "0::",
	  "/sys/fs/cgroup",
	  "memory.max",
	  "memory.current",
	  { "active_file", "inactive_file" } },
	{ ":memory:",
	  "/sys/fs/cgroup/memory",
	  "memory.limit_in_bytes",
	  "memory.usage_in_bytes",
	  { "total_active_file", "total_inactive_file" } },
};

static char *read_text(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

static uint64_t left_in_group(const Hierarchy *hierarchy, const char *folder)
{
	g_autofree char *limit = read_text(folder, hierarchy->limit);

	if (!limit || !g_ascii_isdigit(*limit))
		return UINT64_MAX;

	g_autofree char *usage = read_text(folder, hierarchy->usage);
	g_autofree char *statistics = read_text(folder, "memory.stat");
	uint64_t room = g_ascii_strtoull(limit, NULL, 10);

	for (size_t i = 0; i < G_N_ELEMENTS(hierarchy->reclaimable); i++)
		room += procfs_field(statistics, hierarchy->reclaimable[i], 10);
	return room - MIN(room, usage ? g_ascii_strtoull(usage, NULL, 10) : 0);
}

static uint64_t left_in_hierarchy(const Hierarchy *hierarchy, const char *groups)
{
	const char *line = groups ? strstr(groups, hierarchy->mark) : NULL;
	uint64_t least = UINT64_MAX;

	if (!line)
		return least;
	line += strlen(hierarchy->mark);

	g_autofree char *folder =
		g_strdup_printf("%s%.*s/", hierarchy->root, (int)strcspn(line, "\n"), line);

	for (char *slash; (slash = strrchr(folder + strlen(hierarchy->root), '/'));) {
		*slash = '\0';

		uint64_t left = left_in_group(hierarchy, folder);

		least = MIN(least, left);
	}
	return least;
}

uint64_t headroom_of(pid_t pid)
{
	g_autofree char *machine = read_text("/proc", "meminfo");
	g_autofree char *groups = procfs_read(pid, "cgroup");
	uint64_t least = machine ? 1024 * (procfs_field(machine, "MemAvailable", 10) +
					   procfs_field(machine, "SwapFree", 10))
				 : UINT64_MAX;

	for (size_t i = 0; i < G_N_ELEMENTS(HIERARCHIES); i++) {
		uint64_t left = left_in_hierarchy(&HIERARCHIES[i], groups);

		least = MIN(least, left);
	}
	return least;
}
