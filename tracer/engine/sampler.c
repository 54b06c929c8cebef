#include "tracer/engine/sampler.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/control/signals.h"
#include "tracer/control/traps.h"
#include "tracer/control/waits.h"

struct Sampler {
	int clock; /* -1 without perf */
	bool is_due;
	double user_seconds_before;
};

static int open_clock(pid_t tid, uint32_t hertz)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof clock,
					 .config = PERF_COUNT_SW_TASK_CLOCK,
					 .sample_period = 1000000000 / hertz,
					 .exclude_kernel = true,
					 .exclude_hv = true };

	return (int)syscall(SYS_perf_event_open, &clock, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

long sampler_tick_microseconds(const Settings *settings)
{
	int clock = settings->sample_hz != 0 ? open_clock(0, 1) : -1;

	if (clock >= 0)
		close(clock);
	return settings->sample_hz != 0 && clock < 0 ? G_USEC_PER_SEC / settings->sample_hz
						     : LONG_MAX;
}

static double user_seconds(const Tracee *tracee)
{
	return (double)procfs_stat(tracee->tid).user_ticks / (double)sysconf(_SC_CLK_TCK);
}

void sampler_start(Thread *thread)
{
	uint32_t hertz = settings_of(thread->recorder)->sample_hz;
	pid_t tid = thread->tracee.tid;

	if (hertz == 0 || thread->sampler || !thread->recorder->recording.started)
		return;

	int clock = open_clock(tid, hertz);

	thread->sampler = g_new(struct Sampler, 1);
	*thread->sampler = (struct Sampler){ clock, false, user_seconds(&thread->tracee) };
	if (clock < 0)
		return;
	fcntl(clock, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid });
	fcntl(clock, F_SETSIG, SIGSTOP);
	fcntl(clock, F_SETFL, O_ASYNC);
}

void sampler_stop(Thread *thread)
{
	g_autofree struct Sampler *sampler = g_steal_pointer(&thread->sampler);

	if (!sampler)
		return;
	if (sampler->clock >= 0)
		close(sampler->clock);
	thread->recorder->sampled_seconds +=
		MAX(user_seconds(&thread->tracee) - sampler->user_seconds_before, 0);
}

bool sampler_owns(const Thread *thread, const siginfo_t *signal)
{
	return settings_of(thread->recorder)->sample_hz != 0 && signal->si_signo == SIGSTOP &&
	       (signal->si_code == POLL_IN || signal->si_code == POLL_HUP);
}

void sampler_take(Thread *thread)
{
	Outcome outcome;

	waits_restart(thread);
	if (!thread->block || thread->team->goal == GOAL_RELEASE)
		return;
	signals_leave_stubs(thread);

	Event event = { .kind = EVENT_SAMPLE,
			.place = place_key(tracee_registers(&thread->tracee)->rip,
					   PLACE_INTERRUPTED) };

	thread->recorder->samples +=
		!thread->tracee.lost && traps_record(thread, &event, 0, &outcome);
}

void sampler_tick(Recorder *recorder)
{
	static double last;
	uint32_t hertz = settings_of(recorder)->sample_hz;
	GHashTableIter iterator;
	Thread *thread;

	/* Ticks come faster than a low rate, and a little early or late. */
	if (hertz == 0 || (recorder_seconds(recorder) - last) * hertz < 0.5)
		return;
	last = MAX(last + 1.0 / hertz, recorder_seconds(recorder) - 1.0 / hertz);
	g_hash_table_iter_init(&iterator, recorder->threads);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&thread)) {
		if (thread->sampler && thread->sampler->clock < 0 &&
		    procfs_stat(thread->tracee.tid).state == 'R') {
			thread->sampler->is_due = true;
			tracee_interrupt(&thread->tracee);
		}
	}
}

void sampler_interrupted(Thread *thread)
{
	if (!thread->sampler || !thread->sampler->is_due)
		return;
	thread->sampler->is_due = false;
	/* It was in the kernel, or has run into a trap that is yet to be reported. */
	if ((int64_t)tracee_registers(&thread->tracee)->orig_rax < 0 &&
	    !tracee_has_pending_trap(&thread->tracee))
		sampler_take(thread);
}
