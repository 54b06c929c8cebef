#include "tracer/engine/sampler.h"

#include <unistd.h>

#include "tracer/control/signals.h"
#include "tracer/control/traps.h"
#include "tracer/control/waits.h"
#include "tracer/engine/observer.h"
#include "tracer/space/stub_memory.h"

struct Sampler {
	Copier *copier; /* or NULL */
	int clock;	/* -1 with a copier, and without perf */
	bool is_due;
	double user_seconds_before;
};

long sampler_tick_microseconds(const Settings *settings)
{
	if (settings->sample_hz == 0)
		return LONG_MAX;

	int clock = perf_clock_open_signalling(gettid(), 1, SIGURG);
	long period = G_USEC_PER_SEC / settings->sample_hz;

	if (clock < 0)
		return period;
	close(clock);
	return selection_is_empty(settings) ? period * COPIES_KEPT / 3 : LONG_MAX;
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

	Copier *copier =
		selection_is_empty(settings_of(thread->recorder)) ? copier_open(tid, hertz) : NULL;

	thread->sampler = g_new(struct Sampler, 1);
	*thread->sampler =
		(struct Sampler){ copier,
				  copier ? -1 : perf_clock_open_signalling(tid, hertz, SIGSTOP),
				  false, user_seconds(&thread->tracee) };
	if (copier && !thread->team->observer)
		observer_follow(thread, (Range){ 0 });
}

/* A thread whose stack is too deep for the copies is stopped for its samples from then on. */
static void record_copies(Thread *thread)
{
	struct Sampler *sampler = thread->sampler;
	bool are_whole = true;

	for (Copy copy;
	     sampler && sampler->copier && thread->team && copier_next(sampler->copier, &copy);) {
		if (stub_memory_holds(thread->team->space, copy.pc))
			continue;
		if (observer_record(thread, &copy))
			thread->recorder->samples++;
		else
			are_whole = false;
	}
	if (are_whole)
		return;
	g_clear_pointer(&sampler->copier, copier_close);
	sampler->clock = perf_clock_open_signalling(
		thread->tracee.tid, settings_of(thread->recorder)->sample_hz, SIGSTOP);
}

void sampler_follow(Thread *thread, Range changed)
{
	if (!thread->team->observer)
		return;
	for (guint i = 0; i < thread->team->threads->len; i++)
		record_copies(thread->team->threads->pdata[i]);
	observer_follow(thread, changed);
}

void sampler_stop(Thread *thread)
{
	record_copies(thread);

	g_autofree struct Sampler *sampler = g_steal_pointer(&thread->sampler);

	if (!sampler)
		return;
	g_clear_pointer(&sampler->copier, copier_close);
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
		record_copies(thread);
		if (thread->sampler && !thread->sampler->copier && thread->sampler->clock < 0 &&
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
