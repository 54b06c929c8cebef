#include "tracer/space/generated.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/space/mappings.h"
#include "tracer/space/places.h"

enum {
	PROLOGUE_SEARCH = 256 << 10,
	PUSH_RBP = 0x55,
	RETURN = 0xc3,
};

static const char PROLOGUE[] = "\x55\x48\x89\xe5"; /* push %rbp; mov %rsp, %rbp */
static const char OTHER_PROLOGUE[] = "\x55\x48\x8b\xec";

typedef struct {
	uint64_t end;
	char name[];
} Symbol;

struct Generated {
	char *path; /* of the perf map */
	FILE *file;
	GTree *symbols; /* start -> Symbol */
	GTree *places;	/* the keys of those that have been described */
	bool keeps_frame_pointers;
};

void generated_free(Generated *generated)
{
	if (generated->file)
		(void)fclose(generated->file);
	g_tree_unref(generated->places);
	g_tree_unref(generated->symbols);
	g_free(generated->path);
	g_free(generated);
}

static int compare_addresses(const void *a, const void *b, void *unused)
{
	(void)unused;
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static Generated *generated_new(const Space *space)
{
	g_autofree char *status = procfs_read(space->pid, "status");
	const char *ids = status ? strstr(status, "\nNSpid:") : NULL;
	Generated *generated = g_new0(Generated, 1);
	long own_pid = space->pid;

	/* The last of its ids is the one that the process knows itself by. */
	for (char *rest = ids ? strchr(ids, '\t') : NULL; rest && *rest == '\t';)
		own_pid = strtol(rest, &rest, 10);
	generated->path = g_strdup_printf("/proc/%d/root/tmp/perf-%ld.map", space->pid, own_pid);
	generated->symbols = g_tree_new_full(compare_addresses, NULL, NULL, g_free);
	generated->places = g_tree_new_full(compare_addresses, NULL, NULL, NULL);
	/* V8's code always has them, but some of it leaves the prologue to a builtin. */
	for (guint i = 0; i < space->mappings->len; i++)
		generated->keeps_frame_pointers |=
			module_holds_v8(((Mapping *)space->mappings->pdata[i])->module);
	return generated;
}

static uint64_t key_of(GTreeNode *node)
{
	return GPOINTER_TO_SIZE(g_tree_node_key(node));
}

Range generated_span(const Space *space)
{
	GTree *places = space->generated ? space->generated->places : NULL;

	if (!places || g_tree_nnodes(places) == 0)
		return (Range){ 0 };
	return (Range){ place_address(key_of(g_tree_node_first(places))) - 1,
			place_address(key_of(g_tree_node_last(places))) + 1 };
}

void generated_forget(Space *space, Range range)
{
	GTree *places = space->generated ? space->generated->places : NULL;

	for (GTreeNode *node;
	     places &&
	     (node = g_tree_lower_bound(places, KEY(place_key(range.low, PLACE_RETURN)))) &&
	     place_instruction(key_of(node)) < range.high;) {
		places_withdraw(space, key_of(node));
		g_tree_remove(places, g_tree_node_key(node));
	}
}

static void add_symbol(Space *space, char *line)
{
	Generated *map = space->generated;
	uint64_t start = g_ascii_strtoull(line, &line, 16);
	uint64_t end = start + g_ascii_strtoull(line, &line, 16);
	const char *name = g_strstrip(line);
	GTreeNode *old;

	if (end <= start || !*name)
		return;
	/* The runtime may have reused this memory. */
	generated_forget(space, (Range){ start, end });
	while ((old = g_tree_lower_bound(map->symbols, KEY(start))) && key_of(old) < end)
		g_tree_remove(map->symbols, g_tree_node_key(old));

	size_t size = strlen(name) + 1;
	Symbol *symbol = g_malloc(sizeof *symbol + size);

	symbol->end = end;
	memcpy(symbol->name, name, size);
	g_tree_insert(map->symbols, KEY(start), symbol);
}

void generated_refresh(Space *space)
{
	Generated *map = space->generated;
	g_autofree char *line = NULL;
	size_t capacity = 0;
	struct stat file;

	if (map && !map->file && lstat(map->path, &file) == 0 && S_ISREG(file.st_mode))
		map->file = fopen(map->path, "re");
	if (!map || !map->file)
		return;
	clearerr(map->file);
	for (ssize_t length; (length = getline(&line, &capacity, map->file)) > 0;) {
		if (line[length - 1] != '\n') {
			(void)fseek(map->file, -length, SEEK_CUR);
			break;
		}
		add_symbol(space, line);
	}
}

static const char *name_at(Space *space, uint64_t address)
{
	GTree *symbols = space->generated->symbols;
	GTreeNode *after = g_tree_upper_bound(symbols, KEY(address));
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(symbols);
	const Symbol *symbol = node ? g_tree_node_value(node) : NULL;

	return symbol && address < symbol->end ? symbol->name : "[jit]";
}

static UnwindRule simple_rule(Register base, int32_t offset)
{
	UnwindRule rule = {
		.kind = UNWIND_FRAME, .base = base, .return_register = NO_REGISTER, .offset = offset
	};

	for (int i = 0; i < CALLEE_SAVED_COUNT; i++)
		rule.saved[i] = SAVED_UNCHANGED;
	return rule;
}

UnwindRule entry_rule(void)
{
	return simple_rule(RSP, 8);
}

UnwindRule frame_pointer_rule(void)
{
	UnwindRule rule = simple_rule(RBP, 16);

	for (int i = 0; i < CALLEE_SAVED_COUNT; i++)
		rule.saved[i] = CALLEE_SAVED[i] == RBP ? -16 : SAVED_LOST;
	return rule;
}

/* Without a frame pointer, rbp is some caller's, and following it would drop frames in silence. */
static bool sets_frame_pointer(const Space *space, const Area *area, uint64_t address)
{
	uint8_t code[PAGE_BYTES];
	size_t prologue = strlen(PROLOGUE);

	for (uint64_t end = address;
	     end >= area->low + prologue && address - end < PROLOGUE_SEARCH;) {
		size_t size = MIN(sizeof code, end - area->low);

		if (!memory_read(&space->memory, end - size, code, size))
			break;
		if (memmem(code, size, PROLOGUE, prologue) ||
		    memmem(code, size, OTHER_PROLOGUE, prologue))
			return true;
		end -= size - (prologue - 1);
	}
	return false;
}

void generated_describe(Space *space, const Area *area, Place *place)
{
	Inventory *inventory = &space->recording->inventory;
	uint64_t address = place_address(place->key);
	bool is_return = place_kind(place->key) == PLACE_RETURN;
	uint8_t around[4] = { 0 };

	if (!space->generated)
		space->generated = generated_new(space);
	generated_refresh(space);
	g_tree_insert(space->generated->places, KEY(place->key), NULL);
	mappings_publish(space);
	place->function =
		inventory_generated_function(inventory, name_at(space, address - is_return));
	place->flags |= PLACE_GENERATED;
	place->site = inventory_site_id(inventory, NULL, 0, PLACE_RETURN);
	if (!is_return) {
		memory_read(&space->memory, address - 1, around, 1);
		memory_read(&space->memory, address, around + 1, sizeof around - 1);
	}
	if (around[1] == PUSH_RBP || around[1] == RETURN) {
		place->rule = entry_rule();
	} else if (memcmp(around, PROLOGUE, sizeof around) == 0 ||
		   memcmp(around, OTHER_PROLOGUE, sizeof around) == 0) {
		place->rule = simple_rule(RSP, 16);
	} else if (space->generated->keeps_frame_pointers ||
		   sets_frame_pointer(space, area, address)) {
		place->rule = frame_pointer_rule();
		place->flags |= PLACE_GUESSED;
	}
}
