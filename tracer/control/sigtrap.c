#include "tracer/control/sigtrap.h"

#include <sys/syscall.h>

bool sigtrap_is_ignored(const Thread *thread)
{
	return thread->process->trap_action.handler == (uint64_t)SIG_IGN;
}

bool sigtrap_is_caught(const Thread *thread)
{
	return thread->process->trap_action.handler > (uint64_t)SIG_IGN;
}

/* Sets the kernel's action to the process's, or the other way round. */
static void copy_action(Thread *thread, bool to_kernel)
{
	Space *space = thread->team->space;
	SignalAction *action = &thread->process->trap_action;
	uint64_t address = inject_bytes(&thread->tracee, &space->memory, action, sizeof *action);

	if (address != 0 &&
	    INJECT(&space->injector, SYS_rt_sigaction, SIGTRAP, to_kernel ? address : 0,
		   to_kernel ? 0 : address, sizeof action->mask) == 0 &&
	    !to_kernel)
		memory_read(&space->memory, address, action, sizeof *action);
}

void sigtrap_learn(Thread *thread)
{
	g_autofree char *status = procfs_read(thread->tracee.tid, "status");
	uint64_t changed = procfs_field(status, "SigCgt", 16) | procfs_field(status, "SigIgn", 16);

	thread->process->trap_action = (SignalAction){ 0 };
	if (changed & SIGNAL_BIT(SIGTRAP))
		copy_action(thread, false);
}

void sigtrap_settle(Thread *thread)
{
	if (sigtrap_is_ignored(thread))
		copy_action(thread, true);
}

/*
 * Ignoring a signal discards it in every thread, and one that had just run into a trap would go on
 * behind it. So among threads the controller does the ignoring.
 */
static bool kernel_may_ignore(const Thread *thread)
{
	return thread->team->threads->len == 1;
}

void sigtrap_repair(Thread *thread)
{
	Tracee *tracee = &thread->tracee;

	if (thread->block && thread->block->block.header->trap_blocked) {
		tracee_set_signal_mask(tracee, tracee_signal_mask(tracee) | SIGNAL_BIT(SIGTRAP));
		if (sigtrap_is_caught(thread))
			copy_action(thread, true);
	}
	if (kernel_may_ignore(thread))
		sigtrap_settle(thread);
}

void sigtrap_before_action(Thread *thread)
{
	const Memory *memory = &thread->team->space->memory;
	const struct user_regs_struct *registers = tracee_registers(&thread->tracee);
	SignalAction action;

	thread->new_trap_action = thread->process->trap_action;
	thread->new_trap_action_address = registers->rsi;
	if (registers->rsi == 0 || !memory_read(memory, registers->rsi, &action, sizeof action))
		return;
	thread->new_trap_action = action;
	if (action.handler != (uint64_t)SIG_IGN || kernel_may_ignore(thread) ||
	    (int)registers->rdi != SIGTRAP)
		return;
	action.handler = (uint64_t)SIG_DFL;

	uint64_t stand_in = inject_bytes(&thread->tracee, memory, &action, sizeof action);

	if (stand_in != 0)
		tracee_change_registers(&thread->tracee)->rsi = stand_in;
}

void sigtrap_after_action(Thread *thread)
{
	struct user_regs_struct *registers = tracee_change_registers(&thread->tracee);
	SignalAction *action = &thread->process->trap_action;

	registers->rsi = thread->new_trap_action_address;
	if (registers->rax != 0 || (int)registers->rdi != SIGTRAP)
		return;
	if (registers->rdx != 0 && action->handler != 0)
		memory_write(&thread->team->space->memory, registers->rdx, &action->handler,
			     sizeof action->handler);
	*action = thread->new_trap_action;
}
