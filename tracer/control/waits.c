#include "tracer/control/waits.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <x86intrin.h>

#include "tracer/probe/syscalls.h"
#include "tracer/space/mappings.h"

/* The kernel's own codes for a call that it will restart. */
enum {
	RESTART_FIRST = 512,
	RESTART_UNLESS_HANDLED = 514,
	RESTART_LAST = 516,
	NANOSECONDS = 1000000000,
};

bool waits_will_restart(Thread *thread)
{
	const struct user_regs_struct *registers = tracee_registers(&thread->tracee);
	int64_t error = -(int64_t)registers->rax;

	return (int64_t)registers->orig_rax >= 0 && error >= RESTART_FIRST && error <= RESTART_LAST;
}

static const Function *waiting_function(Thread *thread, Mapping **mapping)
{
	uint64_t address = tracee_registers(&thread->tracee)->rip - 1;

	*mapping = mappings_find(thread->team->space, address);
	return *mapping ? mapping_function_at(*mapping, address) : NULL;
}

void waits_restart(Thread *thread)
{
	const struct user_regs_struct *registers = tracee_registers(&thread->tracee);

	/* close has closed its descriptor all the same. */
	if ((int64_t)registers->orig_rax < 0 || (int64_t)registers->rax != -EINTR ||
	    registers->orig_rax == SYS_close)
		return;
	tracee_change_registers(&thread->tracee)->rax = (uint64_t)-RESTART_UNLESS_HANDLED;
	if (!thread->block || syscall_timeout_argument(registers->orig_rax) == NO_REGISTER)
		return;

	Mapping *mapping;
	const Function *function = waiting_function(thread, &mapping);
	uint64_t *started = &thread->block->block.header->wait_started;

	/* Only a probe tells when the wait began. Without one it can only have waited longer. */
	if (*started == 0 ||
	    !(thread->stepper ||
	      (function && (*mapping_state(mapping, function->owner) & STATE_SYSCALLS_PATCHED))))
		*started = __rdtsc();
	thread->restart.is_pending = true;
}

static double seconds_waited(const Thread *thread)
{
	const Recorder *recorder = thread->recorder;
	uint64_t now = __rdtsc(), started = thread->block->block.header->wait_started;

	if (started < recorder->started_at_ticks || started > now)
		return 0;
	return recorder_seconds(recorder) * (double)(now - started) /
	       (double)(now - recorder->started_at_ticks);
}

static bool counts_milliseconds(uint64_t number)
{
	return number == SYS_epoll_wait || number == SYS_epoll_pwait;
}

static unsigned long long *timeout_argument(Thread *thread)
{
	struct user_regs_struct *registers = tracee_change_registers(&thread->tracee);
	Register argument = syscall_timeout_argument(registers->orig_rax);

	return argument != NO_REGISTER ? tracee_register(registers, argument) : NULL;
}

void waits_before_syscall(Thread *thread)
{
	const Memory *memory = &thread->team->space->memory;
	unsigned long long *timeout = thread->restart.is_pending ? timeout_argument(thread) : NULL;
	struct timespec time;

	thread->restart.is_pending = false;
	if (!timeout)
		return;
	thread->restart = (Restart){ .is_shortened = true, .timeout = *timeout };
	if (counts_milliseconds(tracee_registers(&thread->tracee)->orig_rax)) {
		if ((int)*timeout > 0)
			*timeout = (uint64_t)MAX(
				(int)*timeout - (int64_t)(seconds_waited(thread) * 1000), 0);
	} else if (*timeout != 0 && memory_read(memory, *timeout, &time, sizeof time) &&
		   time.tv_sec < INT_MAX) {
		int64_t left = time.tv_sec * NANOSECONDS + time.tv_nsec -
			       (int64_t)(seconds_waited(thread) * NANOSECONDS);

		time = (struct timespec){ MAX(left, 0) / NANOSECONDS, MAX(left, 0) % NANOSECONDS };

		uint64_t address = inject_bytes(&thread->tracee, memory, &time, sizeof time);

		*timeout = address != 0 ? address : *timeout;
	}
}

void waits_after_syscall(Thread *thread)
{
	unsigned long long *timeout =
		thread->restart.is_shortened ? timeout_argument(thread) : NULL;

	if (timeout)
		*timeout = thread->restart.timeout;
	thread->restart.is_shortened = false;
}

void waits_shorten_for_good(Thread *thread)
{
	Mapping *mapping;
	const Function *function =
		thread->restart.is_pending ? waiting_function(thread, &mapping) : NULL;

	/* The C library's wrappers only return the result. */
	if (function && waits_will_restart(thread) &&
	    (binary_function_matches(mapping->module->binary, function, "epoll_*wait*") ||
	     binary_function_matches(mapping->module->binary, function, "sigtimedwait")))
		waits_before_syscall(thread);
}
