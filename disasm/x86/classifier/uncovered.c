#include "disasm/x86/classifier/uncovered.h"

#include "disasm/x86/caches.h"
#include "disasm/x86/map/listing.h"

typedef struct {
	uint64_t from, to;
} Reference;

/* What a sweep of all code shows. */
typedef struct {
	Binary *binary;
	GArray *gaps;	    /* Functions, by address */
	GArray *entries;    /* uint64_t */
	GArray *pointers;   /* References */
	GHashTable *breaks; /* addresses of uncovered instructions that nothing surely falls into */
} Survey;

static int compare_addresses(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static int compare_with_piece(const void *address, const void *piece)
{
	const Function *function = piece;
	uint64_t wanted = *(const uint64_t *)address;

	return wanted < function->address ? -1 : wanted - function->address >= function->size;
}

static const Function *piece_at(const GArray *pieces, uint64_t address)
{
	if (!pieces->len)
		return NULL;
	return bsearch(&address, pieces->data, pieces->len, sizeof(Function), compare_with_piece);
}

static void add_piece(GArray *pieces, uint64_t start, uint64_t end, FunctionKind kind)
{
	Function piece = {
		.address = start, .size = end - start, .index = UINT32_MAX, .kind = kind
	};

	if (start < end && end - start <= UINT32_MAX)
		g_array_append_val(pieces, piece);
}

/* The text section or, without section headers, the executable segment. */
static void find_text(const Binary *binary, uint64_t *start, uint64_t *end)
{
	size_t count, available;
	const Segment *segments = binary_segments(binary, &count);
	uint64_t size = 0;

	*start = 0;
	if (!binary_section(binary, ".text", start, &size)) {
		for (size_t i = 0; i < count; i++) {
			if (segments[i].executable && segments[i].size > size) {
				*start = segments[i].address;
				size = segments[i].size;
			}
		}
	}
	*end = *start + (binary_bytes(binary, *start, &available) ? MIN(size, available) : 0);
}

static GArray *find_gaps(const Binary *binary, uint64_t start, uint64_t end)
{
	GArray *gaps = g_array_new(false, false, sizeof(Function));
	size_t count;
	const Function *functions = binary_functions(binary, &count);

	for (size_t i = 0; i < count && functions[i].address < end; i++) {
		add_piece(gaps, start, functions[i].address, FUNCTION_FRAGMENT);
		start = MAX(start, functions[i].address + functions[i].size);
	}
	add_piece(gaps, start, end, FUNCTION_FRAGMENT);
	return gaps;
}

static void note_references(Survey *survey, const Instruction *instruction, const uint8_t *bytes)
{
	Reference pointer = { instruction->address, instruction->target };
	Encoding encoding;

	if (instruction->kind == INSTRUCTION_CALL) {
		if (piece_at(survey->gaps, instruction->target))
			g_array_append_val(survey->entries, instruction->target);
		return;
	}
	if (instruction->length < 5 || instruction->kind != INSTRUCTION_PLAIN ||
	    !encoding_parse(bytes, instruction->length, &encoding))
		return;
	if ((encoding.opcode & ~7) == 0xb8 || encoding.opcode == 0xc7) /* mov of an immediate */
		pointer.to = encoding.immediate;
	else if (encoding.opcode != 0x8d) /* lea */
		return;
	if (piece_at(survey->gaps, pointer.to))
		g_array_append_val(survey->pointers, pointer);
}

static void sweep(Survey *survey, uint64_t address, uint64_t end)
{
	size_t available;
	const uint8_t *bytes = binary_bytes(survey->binary, address, &available);
	bool is_break = true;

	while (address < end) {
		Instruction instruction;
		unsigned length = 1;

		if (instruction_decode(bytes, end - address, address, &instruction) && bytes[0]) {
			length = instruction.length;
			if (is_break && piece_at(survey->gaps, address))
				g_hash_table_add(survey->breaks, GSIZE_TO_POINTER(address));
			note_references(survey, &instruction, bytes);
			is_break = !instruction_falls_through(&instruction) ||
				   is_filler(&instruction) || instruction_is_call(&instruction) ||
				   instruction.kind == INSTRUCTION_SYSCALL;
		} else {
			is_break = true;
		}
		address += length;
		bytes += length;
	}
}

/* Cuts the gaps at the entries. */
static GArray *cut_gaps(const Survey *survey)
{
	GArray *pieces = g_array_new(false, false, sizeof(Function));
	size_t next = 0;

	g_array_sort(survey->entries, compare_addresses);
	for (size_t i = 0; i < survey->gaps->len; i++) {
		const Function *gap = &g_array_index(survey->gaps, Function, i);
		uint64_t start = gap->address, end = start + gap->size;
		FunctionKind kind = FUNCTION_FRAGMENT;

		for (; next < survey->entries->len; next++) {
			uint64_t entry = g_array_index(survey->entries, uint64_t, next);

			if (entry >= end)
				break;
			if (entry < start ||
			    !g_hash_table_contains(survey->breaks, GSIZE_TO_POINTER(entry)))
				continue;
			add_piece(pieces, start, entry, kind);
			start = entry;
			kind = FUNCTION_ENTRY;
		}
		add_piece(pieces, start, end, kind);
	}
	return pieces;
}

static GArray *find_pieces(Binary *binary)
{
	uint64_t start, end, entry_point = binary_entry_point(binary);

	find_text(binary, &start, &end);

	g_autoptr(GArray) gaps = find_gaps(binary, start, end);
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) pointers = g_array_new(false, false, sizeof(Reference));
	g_autoptr(GHashTable) breaks = g_hash_table_new(NULL, NULL);
	Survey survey = { binary, gaps, entries, pointers, breaks };

	g_array_append_val(entries, entry_point);
	g_hash_table_add(breaks, GSIZE_TO_POINTER(entry_point));
	sweep(&survey, start, end);

	/* A pointer from the same piece may be to a label; one from elsewhere is to a function. */
	g_autoptr(GArray) called = cut_gaps(&survey);

	for (size_t i = 0; i < pointers->len; i++) {
		const Reference *pointer = &g_array_index(pointers, Reference, i);

		if (piece_at(called, pointer->from) != piece_at(called, pointer->to))
			g_array_append_val(entries, pointer->to);
	}

	GArray *pieces = cut_gaps(&survey);

	for (size_t i = 0; i < pieces->len; i++)
		g_array_index(pieces, Function, i).owner = &g_array_index(pieces, Function, i);
	return pieces;
}

const Function *uncovered_piece_at(Binary *binary, uint64_t address)
{
	Analysis *analysis = binary_analysis(binary);

	if (!analysis->uncovered)
		analysis->uncovered = find_pieces(binary);
	return piece_at(analysis->uncovered, address);
}
