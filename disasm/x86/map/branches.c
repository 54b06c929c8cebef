/*
 * Who branches to an address. Decoding a whole file is too slow, so bytes that look like such a
 * branch are found first, and only the functions that hold them are decoded.
 */
#include <emmintrin.h>
#include <string.h>

#include "disasm/by_address.h"
#include "disasm/x86/caches.h"
#include "disasm/x86/map/listing.h"

enum {
	SHORT_REACH = 128,
	VECTOR = sizeof(__m128i),
	/* The longest pattern is a two-byte opcode and its distance. */
	PATTERN = 2 + sizeof(int32_t),
};

/* Bytes that would be a 32-bit branch out of their function. */
typedef struct {
	uint64_t target;
	uint64_t end;
} FarBranch;

/* Bit i: the opcode of jmp, of jcc or of xbegin starts at bytes[i]. */
static unsigned find_opcodes(const uint8_t *bytes)
{
	__m128i first = _mm_loadu_si128((const __m128i *)bytes);
	__m128i second = _mm_loadu_si128((const __m128i *)(bytes + 1));
#define IS(vector, byte) _mm_cmpeq_epi8(vector, _mm_set1_epi8((char)(byte)))
	return _mm_movemask_epi8(IS(first, OPCODE_JUMP) |
				 (IS(first, 0x0f) & IS(second & _mm_set1_epi8((char)0xf0), 0x80)) |
				 (IS(first, 0xc7) & IS(second, 0xf8)));
#undef IS
}

/* Scans from the start of a function to the next, for branches to elsewhere in `text`. */
static void scan(GArray *found, const uint8_t *bytes, size_t available, uint64_t start, size_t size,
		 const Segment *text)
{
	for (size_t offset = 0; offset < size; offset += VECTOR) {
		uint8_t tail[VECTOR + PATTERN] = { 0 };
		const uint8_t *chunk = bytes + offset;

		if (available - offset < sizeof tail)
			chunk = memcpy(tail, chunk, available - offset);
		for (unsigned hits = find_opcodes(chunk); hits; hits &= hits - 1) {
			unsigned at = __builtin_ctz(hits),
				 operand = at + (chunk[at] == OPCODE_JUMP ? 1 : 2);
			int32_t distance;

			memcpy(&distance, chunk + operand, sizeof distance);

			uint64_t end = start + offset + operand + sizeof distance;
			FarBranch branch = { end + distance, end };

			if (offset + at < size && branch.target - start >= size &&
			    branch.target - text->address < text->size)
				g_array_append_val(found, branch);
		}
	}
}

static GArray *index_far_branches(Binary *binary)
{
	GArray *found = g_array_new(false, false, sizeof(FarBranch));
	size_t count, available;
	const Function *functions = binary_functions(binary, &count);

	for (size_t i = 0; i < count; i++) {
		const Function *last = &functions[count - 1];
		uint64_t start = functions[i].address;
		const uint8_t *bytes = binary_bytes(binary, start, &available);
		Segment text = { .address = functions->address,
				 .size = last->address + last->size - functions->address };
		size_t size = i + 1 < count ? functions[i + 1].address - start : last->size;

		if (bytes)
			scan(found, bytes, available, start, MIN(size, available), &text);
	}
	sort_by_address(found);
	return found;
}

static void add_source(GPtrArray *sources, const Function *function)
{
	if (function && !g_ptr_array_find(sources, function, NULL))
		g_ptr_array_add(sources, (void *)function);
}

static bool is_short_branch(uint8_t opcode)
{
	return (opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || opcode == OPCODE_SHORT_JUMP;
}

static void add_near_sources(Binary *binary, uint64_t start, uint64_t end, GPtrArray *sources)
{
	uint64_t at = start - MIN(start, SHORT_REACH + SHORT_JUMP_LENGTH), stop = end + SHORT_REACH;

	while (at < stop) {
		size_t available = 0;
		const uint8_t *bytes = binary_bytes(binary, at, &available);
		size_t size = bytes ? MIN(available, stop - at) : 0;

		for (size_t i = 0; i + 1 < size; i++) {
			if (at + i + SHORT_JUMP_LENGTH + (int8_t)bytes[i + 1] - start <
				    end - start &&
			    is_short_branch(bytes[i]))
				add_source(sources, binary_function_before(binary, at + i));
		}
		at += MAX(size, 1);
	}
}

static void confirm(const Instruction *instruction, uint64_t start, uint64_t end,
		    GPtrArray *branches)
{
	if (instruction && instruction->target - start < end - start &&
	    instruction_is_branch(instruction))
		g_ptr_array_add(branches, (void *)instruction);
}

void code_find_branches_into(Binary *binary, uint64_t start, uint64_t end, GPtrArray *branches)
{
	Analysis *analysis = binary_analysis(binary);
	g_autoptr(GPtrArray) near = g_ptr_array_new();

	for (const Function *own = binary_function_before(binary, end - 1); own;
	     own = own->address > start ? binary_function_before(binary, own->address - 1) : NULL)
		g_ptr_array_add(near, (void *)own);
	add_near_sources(binary, start, end, near);
	for (size_t i = 0; i < near->len; i++) {
		const CodeMap *map = code_map_of(binary, near->pdata[i]);

		for (size_t j = 0; j < map->count; j++)
			confirm(&map->instructions[j], start, end, branches);
	}

	if (!analysis->far_branches)
		analysis->far_branches = index_far_branches(binary);

	const FarBranch *far = (FarBranch *)analysis->far_branches->data;
	size_t first = start ? count_up_to_address(analysis->far_branches, start - 1) : 0;

	for (size_t i = first; i < analysis->far_branches->len && far[i].target < end; i++) {
		const Function *source = binary_function_before(binary, far[i].end - 1);

		if (g_ptr_array_find(near, source, NULL))
			continue;

		const Instruction *found =
			code_map_find(code_map_of(binary, source), far[i].end - 1);

		if (found && instruction_end(found) == far[i].end)
			confirm(found, start, end, branches);
	}
}

void code_find_branches_to(Binary *binary, uint64_t target, GPtrArray *branches)
{
	code_find_branches_into(binary, target, target + 1, branches);
}
