/* Opens any bytes as an ELF file, and asks it everything. */
#include <string.h>

#include "disasm/debug_info.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_layout(Binary *binary, const Function *function)
{
	size_t available;

	g_assert_cmpuint(function->size, >, 0);
	g_assert_nonnull(binary_bytes(binary, function->address, &available));
	g_assert_cmpuint(available, >=, function->size);
	g_assert_true(binary_function_at(binary, function->address + function->size - 1) ==
		      function);
	g_assert_true(function->owner == function || function->owner->kind == FUNCTION_ENTRY);
	for (const Function *part = function->next_fragment; part; part = part->next_fragment)
		g_assert_true(part->owner == function->owner);
}

static void ask_about(Binary *binary, DebugInfo *info, const Function *function)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(SourceFrame));

	g_assert_null(strchr(binary_function_name(binary, function), ';'));
	binary_function_matches(binary, function, "*f*");
	debug_info_function(info, function);
	for (uint64_t into = 0; into < function->size; into += function->size / 8 + 1) {
		binary_unwind_rule(binary, function->address + into, into % 2, RULES_FROM_CFI);
		debug_info_frames(info, function->address + into, frames);
		g_assert_null(g_array_index(frames, SourceFrame, frames->len - 1).function);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Binary) binary = binary_open_image(data, size, "input", &error);

	g_assert_true(!binary == !!error);
	if (!binary)
		return 0;

	g_autoptr(DebugInfo) info = debug_info_new(binary);
	g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(SourcePoint));
	size_t count;
	const Function *functions = binary_functions(binary, &count);

	for (size_t i = 0; i < count; i++) {
		check_layout(binary, &functions[i]);
		ask_about(binary, info, &functions[i]);
	}
	binary_function_named(binary, "main");
	debug_info_has_inlined(info, "none");
	debug_info_find_line(info, "lines.c", 6, points);
	return 0;
}
