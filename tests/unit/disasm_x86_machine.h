/* Really runs an instruction, from given registers and memory. */
#pragma once

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "disasm/x86/instruction.h"
#include "tests/unit/disasm_x86_support.h"

enum {
	PAGE = 4096,
	INT3 = 0xcc,
	STATUS_FLAGS = 0x8d5,
	ARCH_SET_GS = 0x1001,
	GS_BASE = 64,
	X87_AND_SSE = 3,
	/* How far operands and branches stray. */
	REACH = 100,
};

/* Below 2 GB, for the sake of 32-bit addresses. Code pages are full of int3. */
typedef struct {
	uint8_t original[PAGE], moved[PAGE];
	uint64_t
		data[PAGE / sizeof(uint64_t)]; /* the stack too; all of it points into `original` */
	uint8_t guard[PAGE];
} Arena;

typedef struct {
	gregset_t registers;
	int signal;
	uint8_t vector[16][16];
	uint64_t data[PAGE / sizeof(uint64_t)];
} Machine;

static Arena *arena;
static Machine *running;
static sigjmp_buf stopped;

static void on_signal(int signal, siginfo_t *info G_GNUC_UNUSED, void *context)
{
	mcontext_t *cpu = &((ucontext_t *)context)->uc_mcontext;

	if (signal == SIGUSR1) {
		memcpy(cpu->gregs, running->registers, (REG_RIP + 1) * sizeof(greg_t));
		memset(cpu->fpregs->_xmm, 0x5a, sizeof cpu->fpregs->_xmm);
		/* All that is wider starts as 0, whatever the C library has left there. */
		((struct _xstate *)cpu->fpregs)->xstate_hdr.xstate_bv &= X87_AND_SSE;
		cpu->gregs[REG_EFL] =
			(cpu->gregs[REG_EFL] & ~STATUS_FLAGS) | running->registers[REG_EFL];
		return;
	}
	memcpy(running->registers, cpu->gregs, (REG_RIP + 1) * sizeof(greg_t));
	running->registers[REG_EFL] = cpu->gregs[REG_EFL] & STATUS_FLAGS;
	running->registers[REG_RIP] -= signal == SIGTRAP;
	running->signal = signal;
	memcpy(running->vector, cpu->fpregs->_xmm, sizeof running->vector);
	siglongjmp(stopped, 1);
}

/* Runs from `start` to the first int3 or fault. */
static void run(Machine *machine, const uint8_t *start)
{
	running = machine;
	machine->registers[REG_RIP] = (greg_t)start;
	memcpy(arena->data, machine->data, PAGE);
	if (!sigsetjmp(stopped, 1))
		raise(SIGUSR1);
	memcpy(running->data, arena->data, PAGE);
	running = NULL;
}

static uint8_t *origin(void)
{
	return arena->original + PAGE / 2;
}

static uint64_t random_code_address(void)
{
	return (uint64_t)origin() + g_test_rand_int_range(MAX_INSTRUCTION_LENGTH, REACH);
}

static uint64_t random_data_address(void)
{
	return (uint64_t)&arena->data[G_N_ELEMENTS(arena->data) / 2 + g_test_rand_int_range(-8, 8)];
}

static Machine random_machine(void)
{
	Machine machine = { .registers[REG_EFL] = g_test_rand_int() & STATUS_FLAGS };
	uint64_t first = random_code_address();

	for (Register r = 0; r < REGISTER_COUNT; r++) {
		const uint64_t choices[] = { random_data_address(), random_data_address(),
					     random_code_address(), g_test_rand_int_range(0, 3),
					     UINT64_C(1) << 32 };

		machine.registers[CONTEXT_INDEX[r]] =
			choices[r == RSP ? 0 : g_test_rand_int_range(0, G_N_ELEMENTS(choices))];
	}
	for (size_t i = 0; i < G_N_ELEMENTS(machine.data); i++)
		machine.data[i] = first + i;
	return machine;
}

static void prepare(void)
{
	static const int SIGNALS[] = { SIGUSR1, SIGTRAP, SIGSEGV, SIGBUS, SIGILL, SIGFPE };
	static char stack[1 << 17];
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };

	arena = mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	g_assert_true(arena != MAP_FAILED);
	memset(arena, INT3, 2 * PAGE);
	g_assert_no_errno(mprotect(arena, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC));
	g_assert_no_errno(mprotect(arena->guard, PAGE, PROT_NONE));
	g_assert_no_errno(syscall(SYS_arch_prctl, ARCH_SET_GS, GS_BASE));
	g_assert_no_errno(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++)
		g_assert_no_errno(sigaction(SIGNALS[i], &action, NULL));
}
