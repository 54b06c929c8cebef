#include "disasm/elf/cold_parts.h"

#include "disasm/dwarf/fde.h"
#include "disasm/elf/x86_idioms.h"
#include "disasm/names.h"

enum {
	FUNCTION_ALIGNMENT = 16,
	MAX_PADDING = 64,
};

/* The symbol that a fragment's own symbol says it was split from, or NULL. The caller frees it. */
static char *owner_symbol(const FunctionTable *table, const Function *fragment)
{
	size_t count;
	const Symbol *symbols = function_table_symbols(table, fragment, &count);
	const Symbol *symbol = symbols_choose(symbols, count);
	size_t length = symbol && !symbol->is_go ? symbol_shape(symbol->name).owner_length : 0;

	return length ? g_strndup(symbol->name, length) : NULL;
}

static bool has_symbol(const FunctionTable *table, const Function *function, const char *name)
{
	size_t count;
	const Symbol *symbols = function_table_symbols(table, function, &count);

	for (size_t i = 0; i < count; i++)
		if (g_strcmp0(symbols[i].name, name) == 0)
			return true;
	return false;
}

/* Whether code with no frame and no name, whose FDE follows that of `before`, is its cold part. */
static bool is_frameless_part(const ElfFile *file, const Function *before, const Function *code)
{
	uint64_t gap = code->address - (before->address + before->size);
	bool is_next = gap < MAX_PADDING;

	/* Most functions simply follow one another, and need no look at their code. */
	if (is_next &&
	    (code->address % FUNCTION_ALIGNMENT == 0 || before->address % FUNCTION_ALIGNMENT != 0))
		return false;

	Reach reach = idiom_reach(file, before, code);

	if (reach == REACH_NONE)
		return false;
	/* gcc makes no conditional tail calls; clang does, but keeps its functions in order. */
	if (reach == REACH_AS_BRANCH && !is_next)
		return true;

	Function body = { .address = before->address + 1, .size = before->size - 1 };

	/* A part jumps back or never ends. A function that never ends is called, not jumped to. */
	return idiom_reach(file, code, &body) != REACH_NONE ||
	       idiom_is_straight(file, code->address, code->address + code->size);
}

static bool is_part_of(const FunctionTable *table, const ElfFile *file, const Function *before,
		       const Function *code, const Fde *fde)
{
	if (g_array_index(table->names, SymbolRange, code->index).count) {
		g_autofree char *name = owner_symbol(table, code);

		return name && has_symbol(table, before->owner, name);
	}
	if (code->kind == FUNCTION_ENTRY)
		return is_frameless_part(file, before, code);
	/* The usual layout, with all cold code first, is proof enough and saves reading the code.
	 */
	if (fde->shares_cie && code->address < before->address && !fde->starts_plainly &&
	    !idiom_is_signal_return(file, code->address))
		return true;
	return idiom_reach(file, before, code) != REACH_NONE;
}

/* A compiler emits the FDE of a cold part right after its owner's. */
static void link_by_order(FunctionTable *table, const ElfFile *file, const GArray *fdes)
{
	Function *code = (Function *)table->functions->data, *end = code + table->functions->len;

	for (size_t i = 0; i < fdes->len; i++) {
		const Fde *fde = &g_array_index(fdes, Fde, i);

		while (code < end && code->address < fde->address)
			code++;
		if (code == end || code->address != fde->address || code->kind == FUNCTION_PLT ||
		    (code->kind == FUNCTION_ENTRY &&
		     g_array_index(table->names, SymbolRange, code->index).count))
			continue;

		Function *before = code->index && code[-1].address == fde->previous
					   ? code - 1
					   : function_table_starting(table, fde->previous);

		if (before && is_part_of(table, file, before, code, fde))
			function_adopt(before, code);
	}
}

/* Static functions may share a name; then the owner is the one that jumps to the part. */
static void choose_owner(const ElfFile *file, const GPtrArray *candidates, Function *fragment)
{
	for (size_t i = 0; i < candidates->len; i++)
		if (candidates->len == 1 ||
		    idiom_reach(file, candidates->pdata[i], fragment) != REACH_NONE)
			function_adopt(candidates->pdata[i], fragment);
}

static void link_by_name(FunctionTable *table, const ElfFile *file)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							      (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GPtrArray) orphans = g_ptr_array_new();
	Function *functions = (Function *)table->functions->data;

	for (size_t i = 0; i < table->functions->len; i++) {
		bool is_orphan = functions[i].kind == FUNCTION_FRAGMENT &&
				 functions[i].owner == &functions[i];
		char *name = is_orphan ? owner_symbol(table, &functions[i]) : NULL;

		if (name) {
			g_ptr_array_add(orphans, &functions[i]);
			g_hash_table_replace(by_name, name, g_ptr_array_new());
		}
	}
	for (size_t i = 0; orphans->len && i < table->symbols->len; i++) {
		const Symbol *symbol = &g_array_index(table->symbols, Symbol, i);
		GPtrArray *candidates =
			symbol->name ? g_hash_table_lookup(by_name, symbol->name) : NULL;
		Function *function =
			candidates ? function_table_starting(table, symbol->address) : NULL;

		if (function && !g_ptr_array_find(candidates, function, NULL))
			g_ptr_array_add(candidates, function);
	}
	for (size_t i = 0; i < orphans->len; i++) {
		g_autofree char *name = owner_symbol(table, orphans->pdata[i]);

		choose_owner(file, g_hash_table_lookup(by_name, name), orphans->pdata[i]);
	}
}

void cold_parts_link(FunctionTable *table, const ElfFile *file, const GArray *fdes)
{
	if (!table->functions->len)
		return;
	link_by_order(table, file, fdes);
	link_by_name(table, file);
}
