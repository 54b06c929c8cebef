#include "tracer/start/attach.h"

#include <string.h>
#include <unistd.h>

#include "tracer/control/team.h"
#include "tracer/control/threads.h"
#include "tracer/space/mappings.h"
#include "tracer/start/obstacles.h"

enum {
	PATIENCE_MILLISECONDS = 2000,
};

unsigned attach_seize_threads(Team *team)
{
	pid_t pid = team->recorder->root;
	g_autoptr(GArray) tids = procfs_threads(pid);
	guint known = team->threads->len;

	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		const Thread *first = team->threads->len > 0 ? team->threads->pdata[0] : NULL;

		/* This fails for one that has ended, or that a seized thread has just made. */
		if (!g_hash_table_contains(team->recorder->threads, KEY(tid)) && tracee_seize(tid))
			tracee_interrupt(
				&thread_new(team, pid, tid, first ? first->process : NULL)->tracee);
	}
	return team->threads->len - known;
}

/* Whether an earlier ptstack, whose front was killed, is still letting the process go. */
static bool is_being_released(pid_t pid)
{
	g_autofree char *status = procfs_read(pid, "status");
	pid_t tracer = (pid_t)procfs_field(status, "TracerPid", 10);
	g_autofree char *name = procfs_read(tracer, "comm");
	g_autofree char *tracer_status = procfs_read(tracer, "status");
	g_autofree char *parent =
		procfs_link((pid_t)procfs_field(tracer_status, "PPid", 10), "exe");
	g_autofree char *own = procfs_link(tracer, "exe");

	return g_strcmp0(name, CONTROLLER_NAME "\n") == 0 && g_strcmp0(parent, own) != 0;
}

/* A leader that has exited has no memory to read, though the process lives on. */
static pid_t live_thread(pid_t pid)
{
	g_autoptr(GArray) tids = procfs_threads(pid);

	for (guint i = 0; i < tids->len; i++) {
		g_autofree char *executable = procfs_link(g_array_index(tids, pid_t, i), "exe");

		if (executable)
			return g_array_index(tids, pid_t, i);
	}
	return pid;
}

static char *command_of(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
	char *command;
	size_t length;

	if (!g_file_get_contents(path, &command, &length, NULL))
		return g_strdup("");
	for (size_t i = 0; i < length; i++) {
		if (command[i] == '\0')
			command[i] = ' ';
	}
	return g_strchomp(command);
}

bool attach_process(Recorder *recorder, pid_t pid, GError **error)
{
	g_autofree char *status = procfs_read(pid, "status");

	if (!status)
		return obstacle_to_ptrace(pid, true, error);
	recorder->root = (pid_t)procfs_field(status, "Tgid", 10);
	for (int waited = 0; waited < PATIENCE_MILLISECONDS && is_being_released(pid); waited++)
		g_usleep(1000);

	pid_t tid = live_thread(recorder->root);
	Team *team = team_new(recorder, space_new(&recorder->recording, tid));

	recorder->command = command_of(tid);
	recorder->root_has_run = team->is_attaching = true;
	team->goal = GOAL_ACTIVATE;
	/* The process runs on while its files are read. */
	mappings_preload(team->space, tid);
	return attach_seize_threads(team) > 0 || obstacle_to_ptrace(tid, true, error);
}
