#include "tracer/control/waits.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <x86intrin.h>

#include "tracer/control/transfers.h"
#include "tracer/os/sockets.h"
#include "tracer/patch/detour.h"
#include "tracer/probe/syscalls.h"
#include "tracer/space/mappings.h"

/* The kernel's own codes for a call that it will restart. */
enum {
	RESTART_FIRST = 512,
	RESTART_UNLESS_HANDLED = 514,
	RESTART_LAST = 516,
};

bool waits_will_restart(Thread *thread)
{
	const struct user_regs_struct *registers = tracee_registers(&thread->tracee);
	int64_t error = -(int64_t)registers->rax;

	return (int64_t)registers->orig_rax >= 0 && error >= RESTART_FIRST && error <= RESTART_LAST;
}

static const Function *waiting_function(Thread *thread, Mapping **mapping)
{
	uint64_t address = thread->restart.return_address - 1;

	*mapping = mappings_find(thread->team->space, address);
	return *mapping ? mapping_function_at(*mapping, address) : NULL;
}

static void set_result(Thread *thread, int64_t result)
{
	tracee_change_registers(&thread->tracee)->rax = (uint64_t)result;
}

/* If nothing tells when the wait began, it can only have waited longer. */
static int64_t start_of_wait(Thread *thread)
{
	const Recorder *recorder = thread->recorder;
	Mapping *mapping;
	const Function *function = waiting_function(thread, &mapping);
	bool has_probe =
		thread->block &&
		(thread->stepper ||
		 (function && (*mapping_state(mapping, function->owner) & STATE_SYSCALLS_PATCHED)));
	uint64_t started = has_probe ? thread->block->block.header->wait_started : 0;
	uint64_t ticks = __rdtsc();
	int64_t now = g_get_monotonic_time();

	if (sleep_has_lasted(&thread->restart.sleep, thread->tracee.tid))
		return MIN(thread->restart.sleep.since, now);
	if (started < recorder->started_at_ticks || started > ticks)
		return now;
	return now - (int64_t)((double)(now - recorder->started_at) * (double)(ticks - started) /
			       (double)(ticks - recorder->started_at_ticks));
}

static int64_t socket_deadline(Thread *thread)
{
	const struct user_regs_struct *registers = tracee_registers(&thread->tracee);
	SocketWait wait = syscall_socket_wait(registers->orig_rax);
	struct timeval limit;

	if (wait == SOCKET_NO_WAIT ||
	    !socket_option(thread->tracee.pid, (int)registers->rdi,
			   wait == SOCKET_SENDS ? SO_SNDTIMEO : SO_RCVTIMEO, &limit,
			   sizeof limit) ||
	    !timerisset(&limit) || limit.tv_sec > INT_MAX)
		return 0;
	return thread->restart.since + limit.tv_sec * G_USEC_PER_SEC + limit.tv_usec;
}

static bool is_overdue(const Restart *restart)
{
	return restart->deadline != 0 && g_get_monotonic_time() >= restart->deadline;
}

void waits_restart(Thread *thread)
{
	const struct user_regs_struct *registers = tracee_registers(&thread->tracee);
	int64_t number = (int64_t)registers->orig_rax, result = (int64_t)registers->rax;
	Restart *restart = &thread->restart;

	/* close has closed its descriptor all the same. */
	if (number < 0 || number == SYS_close ||
	    !(result == -EINTR || transfer_is_cut_short(thread)))
		return;
	restart->return_address = original_address(thread->team->space, registers->rip);
	if (restart->since == 0) {
		restart->since = start_of_wait(thread);
		restart->deadline = socket_deadline(thread);
	}
	if (is_overdue(restart)) {
		if (result == -EINTR)
			set_result(thread, number == SYS_connect ? -EINPROGRESS : -EAGAIN);
		*restart = (Restart){ 0 };
		return;
	}
	restart->is_pending = true;
	restart->done = (uint64_t)MAX(result, 0);
	set_result(thread, -RESTART_UNLESS_HANDLED);
}

void waits_reenter(Thread *thread, uint64_t pc)
{
	uint64_t number = thread->block ? thread->block->block.header->last_syscall : UINT64_MAX;
	struct user_regs_struct *registers = tracee_change_registers(&thread->tracee);

	if (!syscall_is_fragile(number))
		return;
	registers->orig_rax = number;
	registers->rip = pc;
	waits_restart(thread);
}

void waits_abandon(Thread *thread)
{
	if (thread->restart.done != 0) {
		set_result(thread, (int64_t)thread->restart.done);
		tracee_change_registers(&thread->tracee)->rip = thread->restart.return_address;
	}
	thread->restart = (Restart){ 0 };
}

static unsigned long long *timeout_argument(Thread *thread)
{
	struct user_regs_struct *registers = tracee_change_registers(&thread->tracee);
	Register argument = syscall_timeout_argument(registers->orig_rax);

	return argument != NO_REGISTER ? tracee_register(registers, argument) : NULL;
}

static void shorten_timeout(Thread *thread)
{
	const Memory *memory = &thread->team->space->memory;
	uint64_t number = tracee_registers(&thread->tracee)->orig_rax;
	int64_t waited = g_get_monotonic_time() - thread->restart.since;
	unsigned long long *timeout = timeout_argument(thread);
	struct timespec time;

	if (!timeout)
		return;
	if (number == SYS_epoll_wait || number == SYS_epoll_pwait) {
		if ((int)*timeout > 0)
			*timeout = (uint64_t)MAX((int)*timeout - waited / 1000, 0);
	} else if (*timeout != 0 && memory_read(memory, *timeout, &time, sizeof time) &&
		   time.tv_sec < INT_MAX) {
		int64_t left =
			MAX(time.tv_sec * G_USEC_PER_SEC + (time.tv_nsec + 999) / 1000 - waited, 0);

		time = (struct timespec){ left / G_USEC_PER_SEC, left % G_USEC_PER_SEC * 1000 };

		uint64_t address = inject_bytes(&thread->tracee, memory, &time, sizeof time);

		*timeout = address != 0 ? address : *timeout;
	}
}

void waits_before_syscall(Thread *thread)
{
	Restart *restart = &thread->restart;

	if (!restart->is_pending)
		return;
	restart->is_pending = false;
	restart->is_running = true;
	restart->given = tracee_general_registers(&thread->tracee);
	shorten_timeout(thread);
	if (restart->done != 0)
		transfer_skip(thread, restart->done);
}

/* Makes the call look as if it had been made once. Gives whether it was interrupted again. */
static bool join_results(Thread *thread)
{
	static const Register changed[] = { RSI, RDX, R10, R8 };
	Restart *restart = &thread->restart;
	struct user_regs_struct *registers = tracee_change_registers(&thread->tracee);
	int64_t result = (int64_t)registers->rax;
	bool was_interrupted = result > 0 || result == -EINTR || waits_will_restart(thread);

	for (size_t i = 0; i < G_N_ELEMENTS(changed); i++)
		*tracee_register(registers, changed[i]) = restart->given.value[changed[i]];
	if (restart->done != 0)
		set_result(thread, (int64_t)restart->done + MAX(result, 0));
	else if (registers->orig_rax == SYS_connect && result == -EALREADY)
		set_result(thread, -EINPROGRESS);
	if (restart->done != 0 && !was_interrupted)
		transfer_end(thread, result);
	return was_interrupted;
}

void waits_after_syscall(Thread *thread)
{
	Restart *restart = &thread->restart;
	bool may_go_on = restart->is_running
				 ? join_results(thread)
				 : (int64_t)tracee_registers(&thread->tracee)->rax == -EINTR;

	*restart = (Restart){ .since = restart->since, .deadline = restart->deadline };
	/* What interrupted it may bring no further stop, and the kernel restarts only after one. */
	if (may_go_on)
		waits_restart(thread);
	if (restart->is_pending)
		thread->tracee.needs_interrupt = true;
	else
		*restart = (Restart){ 0 };
}

void waits_let_go(Thread *thread)
{
	Mapping *mapping;
	const Function *function =
		thread->restart.is_pending ? waiting_function(thread, &mapping) : NULL;

	/* The C library's wrappers only return the result. */
	if (function && waits_will_restart(thread) &&
	    (binary_function_matches(mapping->module->binary, function, "epoll_*wait*") ||
	     binary_function_matches(mapping->module->binary, function, "sigtimedwait")))
		shorten_timeout(thread);
	waits_abandon(thread);
}

void waits_tick(Recorder *recorder)
{
	GHashTableIter iterator;
	Thread *thread;

	g_hash_table_iter_init(&iterator, recorder->threads);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&thread)) {
		if (thread->restart.is_running && is_overdue(&thread->restart))
			tracee_interrupt(&thread->tracee);
	}
}
