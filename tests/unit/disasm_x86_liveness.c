#include "disasm/x86/liveness.h"
#include "tests/unit/disasm_x86_support.h"

static const struct {
	const char *function;
	DeadState dead;
} CASES[] = {
	{ "kills_by_width", { 1 << RAX | 1 << R8, false } },
	{ "zeroes", { 1 << RCX, true } },
	{ "increments", { 0, false } },
	{ "shifts_by_cl", { 0, false } },
	{ "reads_carry", { 0, false } },
	{ "kills_on_one_path", { 1 << RAX | 1 << RDX, true } },
	{ "moves_conditionally", { 0, true } },
	{ "loops", { 1 << R10, true } },
	{ "calls_directly", { 1 << RAX | 1 << R8 | 1 << R9, false } },
	{ "calls_plt", { 1 << R11, true } },
	{ "calls_pointer", { 0, true } },
	{ "jumps_to_pointer", { 0, false } },
	{ "calls_tls_descriptor", { 0, true } },
	{ "calls_kernel", { 1 << RCX | 1 << R11, false } },
	{ "reads_implicitly", { 0, false } },
	{ "retpoline", { 0, false } },
	{ "jumps_anywhere", { 0, false } },
};

static void test_cases(void)
{
	g_autoptr(Binary) binary = build_binary(BUILD_SHAPES);

	for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
		DeadState dead = liveness_dead_at(
			binary, function_named(binary, CASES[i].function)->address);

		if (dead.registers != CASES[i].dead.registers || dead.flags != CASES[i].dead.flags)
			g_test_fail_printf("%s: registers %#x, flags %d", CASES[i].function,
					   dead.registers, dead.flags);
	}
	g_assert_cmphex(liveness_dead_at(binary, UINT64_MAX).registers, ==, 0);
}

/* Compiled functions nearly always set the flags before they need them. */
static void test_yield(void)
{
	g_autofree char *path = shell("gcc -print-file-name=libc.so.6");
	g_autoptr(Binary) binary = open_binary(path);
	size_t count, flags = 0, rax = 0;
	const Function *functions = binary_functions(binary, &count);

	for (size_t i = 0; i < count; i++) {
		DeadState dead = liveness_dead_at(binary, functions[i].address);

		flags += dead.flags;
		rax += dead.registers >> RAX & 1;
	}
	g_assert_cmpuint(flags, >, count * 3 / 4);
	g_assert_cmpuint(rax, >, count / 2);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/liveness/cases", test_cases);
	g_test_add_func("/liveness/yield", test_yield);
	return g_test_run();
}
