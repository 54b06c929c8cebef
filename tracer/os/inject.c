#include "tracer/os/inject.h"

#include <errno.h>
#include <linux/audit.h>
#include <string.h>

#include "tracer/os/seccomp.h"

enum {
	RED_ZONE = 128,
	SYSCALL_LENGTH = 2,
};

static bool run_through_syscall(Tracee *tracee)
{
	g_autoptr(GArray) held = g_array_new(false, false, sizeof(siginfo_t));
	int stops_left = 2;

	while (stops_left > 0 && tracee_run(tracee, RESUME_TO_SYSCALL)) {
		if (tracee->stop == STOP_SYSCALL) {
			stops_left--;
			continue;
		}

		siginfo_t signal = tracee_signal(tracee);

		g_array_append_val(held, signal);
	}
	for (guint i = 0; i < held->len; i++)
		tracee_resend(tracee, &g_array_index(held, siginfo_t, i));
	return stops_left == 0;
}

int64_t inject_call(Injector *injector, int number, Arguments arguments)
{
	static const Register argument_registers[] = { RDI, RSI, RDX, R10, R8, R9 };
	Tracee *tracee = injector->tracee;
	struct seccomp_data call = { .nr = number,
				     .arch = AUDIT_ARCH_X86_64,
				     .instruction_pointer = injector->gadget + SYSCALL_LENGTH };

	memcpy(call.args, arguments.value, sizeof call.args);
	if (injector->gadget == 0)
		return -ENOSYS;
	if (!seccomp_allows(injector->filters, &call))
		return -EPERM;

	struct user_regs_struct *registers = tracee_change_registers(tracee), saved = *registers;
	uint64_t mask = tracee_signal_mask(tracee);

	tracee_set_signal_mask(tracee, UINT64_MAX);
	registers->rip = injector->gadget;
	registers->rax = (uint64_t)number;
	registers->orig_rax = UINT64_MAX;
	for (size_t i = 0; i < G_N_ELEMENTS(argument_registers); i++)
		*tracee_register(registers, argument_registers[i]) = arguments.value[i];
	if (!run_through_syscall(tracee))
		return -ESRCH;

	int64_t result = (int64_t)tracee_registers(tracee)->rax;

	*tracee_change_registers(tracee) = saved;
	tracee_set_signal_mask(tracee, mask);
	/* An interrupted system call of the program's is restarted only on the way out of a signal
	 * stop. */
	tracee->needs_interrupt |= (int64_t)saved.orig_rax >= 0;
	return result;
}

/* Any two such bytes will do, since the thread is stopped before it runs what follows. */
static uint64_t gadget_in(const Memory *memory, const Area *area)
{
	uint8_t page[PAGE_BYTES];

	for (uint64_t address = area->low; address < area->high; address += sizeof page) {
		const uint8_t *found =
			memory_read(memory, address, page, sizeof page)
				? memmem(page, sizeof page, "\x0f\x05", SYSCALL_LENGTH)
				: NULL;

		if (found)
			return address + (uint64_t)(found - page);
	}
	return 0;
}

uint64_t inject_find_gadget(const Memory *memory, const GArray *areas)
{
	for (guint i = 0; i < areas->len; i++) {
		const Area *area = &g_array_index(areas, Area, i);

		if (g_str_equal(area->path, "[vdso]"))
			return gadget_in(memory, area);
	}
	return 0;
}

uint64_t inject_bytes(Tracee *tracee, const Memory *memory, const void *bytes, size_t size)
{
	uint64_t address = (tracee_registers(tracee)->rsp - RED_ZONE - size) & ~UINT64_C(15);

	return memory_write(memory, address, bytes, size) ? address : 0;
}
