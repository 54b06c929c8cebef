#include "tracer/start/attach.h"

#include <string.h>
#include <unistd.h>

#include "store/base/text.h"
#include "tracer/control/system_calls.h"
#include "tracer/control/team.h"
#include "tracer/control/threads.h"
#include "tracer/failure.h"
#include "tracer/probe/syscalls.h"
#include "tracer/space/mappings.h"
#include "tracer/start/obstacles.h"
#include "tracer/start/relay.h"

enum {
	PATIENCE_MILLISECONDS = 5000,
	QUIET_MILLISECONDS = 300,
	TRIES = 3,
	PAGED_IN_AT_ONCE = 16 * PAGE_BYTES,
};

/* Whether it is an earlier ptstack, whose front was killed, and which is still letting go. */
static bool is_leaving(pid_t tracer)
{
	g_autofree char *name = procfs_read(tracer, "comm");
	g_autofree char *status = procfs_read(tracer, "status");
	g_autofree char *parent = procfs_link((pid_t)procfs_field(status, "PPid", 10), "exe");
	g_autofree char *own = procfs_link(tracer, "exe");

	return !name ||
	       (g_str_equal(name, CONTROLLER_NAME "\n") && (!own || g_strcmp0(parent, own) != 0));
}

/* A thread that can be neither seized nor done without is an error, as our traps would kill it. */
static bool seize(pid_t tid, GError **error)
{
	for (int waited = 0; procfs_is_alive(tid); waited++) {
		pid_t tracer = procfs_tracer(tid);

		/* A thread of ours has just made it. */
		if (tracer == getpid())
			return false;
		if (tracee_seize(tid))
			return true;
		if (tracer != 0 ? waited >= PATIENCE_MILLISECONDS || !is_leaving(tracer)
				: waited > 0 && procfs_tracer(tid) == 0 && procfs_is_alive(tid))
			return obstacle_to_ptrace(tid, true, error);
		g_usleep(1000);
	}
	return false;
}

unsigned attach_seize_threads(Team *team)
{
	Recorder *recorder = team->recorder;
	pid_t pid = team->space->pid;
	g_autoptr(GArray) tids = procfs_threads(pid);
	g_autofree Sleep *sleeps = g_new0(Sleep, tids->len);
	guint known = team->threads->len;

	/* Seizing a thread ends its wait, which is then to go on only for the rest of its time. */
	for (guint i = 0; i < tids->len && known == 0; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);

		if (syscall_is_fragile((uint64_t)procfs_syscall(tid)))
			sleeps[i] = sleep_of(tid);
	}
	for (guint i = 0; i < tids->len && !recorder->recording.error; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		const Thread *first = team->threads->len > 0 ? team->threads->pdata[0] : NULL;

		if (g_hash_table_contains(recorder->threads, KEY(tid)) ||
		    !seize(tid, &recorder->recording.error))
			continue;

		Thread *thread = thread_new(team, pid, tid, first ? first->process : NULL);

		thread->restart.sleep = sleeps[i];
		tracee_interrupt(&thread->tracee);
		/* It would never be heard from if it is a leader on its way out, or has a new id.
		 */
		if (!procfs_is_alive(tid))
			thread_exiting(thread);
	}
	return team->threads->len - known;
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

/* Arming would otherwise wait for the disk, with the process stopped. */
static void page_in_code(const Space *space)
{
	for (guint i = 0; i < space->areas->len; i++) {
		const Area *area = &g_array_index(space->areas, Area, i);
		char byte;

		for (uint64_t address = area->low;
		     area->executable && area->inode != 0 && !area->shared && address < area->high;
		     address += PAGED_IN_AT_ONCE)
			memory_read(&space->memory, address, &byte, 1);
	}
}

/* Changes whenever the thread is woken, and is 0 unless it is in an uninterruptible wait. */
static uint64_t stuck_mark(pid_t tid)
{
	return procfs_stat(tid).state == 'D' ? 1 + procfs_sleep_count(tid) : 0;
}

/* The other threads would stand still for as long as one cannot be stopped. */
static bool await_interruptible(Recorder *recorder)
{
	g_autoptr(GArray) tids = procfs_threads(recorder->root);

	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		uint64_t mark = stuck_mark(tid);

		if (mark != 0 && !recorder->inspect && system_calls_is_in_plain_one(tid))
			continue;
		for (int waited = 0; mark != 0 && stuck_mark(tid) == mark; waited++) {
			if (waited == QUIET_MILLISECONDS)
				say("waiting for thread %d, which cannot be interrupted", tid);
			/* A brief wait, as in a fork, is not to be reported as stuck. */
			if (waited >= QUIET_MILLISECONDS)
				relay_serve(recorder);
			if (recorder->is_stopping)
				return false;
			g_usleep(1000);
		}
	}
	return true;
}

static char *command_of(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	g_autofree char *text = NULL;
	size_t length = 0;

	g_file_get_contents(path, &text, &length, NULL);
	/* A process that has set its title has padded it with zeros. */
	while (length > 0 && text[length - 1] == '\0')
		length--;
	for (size_t i = 0; i < length; i += strlen(text + i) + 1)
		g_ptr_array_add(words, text + i);
	g_ptr_array_add(words, NULL);
	return text_shell_words((char **)words->pdata);
}

bool attach_process(Recorder *recorder, pid_t pid, GError **error)
{
	g_autofree char *status = procfs_read(pid, "status");

	if (!status)
		return obstacle_to_ptrace(pid, true, error);
	recorder->root = (pid_t)procfs_field(status, "Tgid", 10);

	pid_t tid = live_thread(recorder->root);
	Team *team = team_new(recorder, space_new(&recorder->recording, recorder->root));

	memory_reopen(&team->space->memory, tid);
	recorder->command = command_of(tid);
	recorder->root_has_run = team->is_attaching = true;
	team->goal = GOAL_ACTIVATE;
	/* The process runs on while its files are read. */
	recorder_hurry(recorder, true);
	mappings_preload(team->space, tid);
	if (!recorder->inspect)
		page_in_code(team->space);
	if (!await_interruptible(recorder))
		return fail(error,
			    "did not attach to %d, as a thread of it is stuck in the kernel; try "
			    "again later",
			    pid);
	/* A thread that runs exec takes another id, and may slip through. */
	for (int tries = 0; tries < TRIES && team->threads->len == 0; tries++) {
		g_clear_error(&recorder->recording.error);
		attach_seize_threads(team);
	}
	return team->threads->len > 0 ||
	       obstacle_to_ptrace(live_thread(recorder->root), true, error);
}
