#include "tracer/os/sleep.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "tracer/os/procfs.h"

/* When it last ran, in microseconds of its processor's clock. 0 if the kernel does not tell. */
static int64_t last_run(pid_t tid)
{
	g_autofree char *text = procfs_read(tid, "sched");
	const char *line = text ? strstr(text, "\nse.exec_start") : NULL;
	const char *colon = line ? strchr(line, ':') : NULL;

	return colon ? (int64_t)(g_ascii_strtod(colon + 1, NULL) * 1000) : 0;
}

/* That clock leaves out time that was stolen from the processor, so each has a lag of its own. */
static bool clock_lag(unsigned processor, int64_t *lag)
{
	static int64_t lags[CPU_SETSIZE];
	cpu_set_t only, before;

	if (processor >= CPU_SETSIZE || sched_getaffinity(0, sizeof before, &before) < 0)
		return false;
	CPU_ZERO(&only);
	CPU_SET(processor, &only);
	if (lags[processor] == 0 && sched_setaffinity(0, sizeof only, &only) == 0) {
		sched_yield();

		int64_t own = last_run(getpid());

		lags[processor] = own != 0 ? g_get_monotonic_time() - own : 0;
		sched_setaffinity(0, sizeof before, &before);
	}
	*lag = lags[processor];
	return *lag != 0;
}

Sleep sleep_of(pid_t tid)
{
	Sleep sleep = { .count = procfs_sleep_count(tid) };
	ThreadStat stat = procfs_stat(tid);
	int64_t ran = stat.state == 'S' ? last_run(tid) : 0, lag;

	if (ran != 0 && clock_lag(stat.processor, &lag))
		sleep.since = ran + lag;
	return sleep;
}

bool sleep_has_lasted(const Sleep *sleep, pid_t tid)
{
	return sleep->since != 0 && procfs_sleep_count(tid) == sleep->count + 1;
}
