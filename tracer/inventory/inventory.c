#include "tracer/inventory/inventory.h"

#include <inttypes.h>
#include <signal.h>

enum {
	GENERATED_SITE = 1,
};

static void read_ahead(void *data, void *unused)
{
	Module *module = data;

	(void)unused;
	for (size_t i = 0; i < module->count; i++) {
		g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&module->debug_lock);

		if (module->functions[i].kind == FUNCTION_ENTRY)
			debug_info_function(module->debug_info, &module->functions[i]);
	}
}

static void start_reading(Inventory *inventory, Module *module)
{
	sigset_t all, before;

	/* The thread inherits the mask. Signals must reach the main thread, to end its wait. */
	sigfillset(&all);
	/* A crash of its own would not be caught while these were blocked. */
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (!inventory->reader)
		inventory->reader = g_thread_pool_new(read_ahead, NULL, 1, true, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (inventory->reader)
		g_thread_pool_push(inventory->reader, module, NULL);
}

void inventory_finish_reading(Inventory *inventory)
{
	if (inventory->reader)
		g_thread_pool_free(g_steal_pointer(&inventory->reader), false, true);
}

static uint32_t add_function(Inventory *inventory, InventoryFunction function)
{
	g_array_append_val(inventory->functions, function);
	return inventory->functions->len - 1;
}

static void function_clear(void *function)
{
	g_free(((InventoryFunction *)function)->name);
}

void inventory_init(Inventory *inventory, const Settings *settings)
{
	*inventory = (Inventory){
		.settings = settings,
		.profile = profile_new(),
		.modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free),
		.files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.generated = g_hash_table_new(g_str_hash, g_str_equal),
		.functions = g_array_new(false, true, sizeof(InventoryFunction)),
		.sites = g_array_new(false, true, sizeof(InventorySite)),
	};
	selection_init(&inventory->selection, settings);
	g_array_set_clear_func(inventory->functions, function_clear);
	g_array_set_size(inventory->functions, FIRST_FUNCTION);
	g_array_set_size(inventory->sites, GENERATED_SITE + 1);
	inventory_function(inventory, FUNCTION_SIGNAL)->name = g_strdup("[signal]");
	inventory_function(inventory, FUNCTION_TRUNCATED)->name = g_strdup("[truncated]");
	inventory_function(inventory, FUNCTION_CUT)->name = g_strdup("[...]");
}

void inventory_deinit(Inventory *inventory)
{
	inventory_finish_reading(inventory);
	selection_deinit(&inventory->selection);
	g_array_unref(inventory->sites);
	g_array_unref(inventory->functions);
	g_hash_table_unref(inventory->generated);
	g_hash_table_unref(inventory->files);
	g_ptr_array_unref(inventory->modules);
	profile_free(inventory->profile);
}

bool inventory_find_module(Inventory *inventory, const char *identity, Module **module)
{
	return g_hash_table_lookup_extended(inventory->files, identity, NULL, (void **)module);
}

Module *inventory_add_module(Inventory *inventory, const char *identity, Binary *binary)
{
	Module *module = binary ? module_new(binary, inventory->functions->len) : NULL;

	g_hash_table_insert(inventory->files, g_strdup(identity), module);
	if (!module)
		return NULL;
	g_ptr_array_add(inventory->modules, module);
	for (size_t i = 0; i < module->count; i++)
		add_function(inventory,
			     (InventoryFunction){ .module = module,
						  .function = &module->functions[i],
						  .address = module->functions[i].address });
	module->is_vdso = g_str_equal(binary_path(binary), "[vdso]");
	module->profile_id = profile_add_module(inventory->profile, binary_path(binary),
						binary_build_id(binary));
	selection_apply(&inventory->selection, module);
	if (module->is_counted && inventory->selection.counted > 0)
		start_reading(inventory, module);
	return module;
}

/* Where the function before `address` ends, which is the best guess at where its code starts. */
static uint64_t gap_start(const Module *module, uint64_t address)
{
	size_t count;
	const Segment *segments = binary_segments(module->binary, &count);
	const Function *before = module_function_before(module, address);
	uint64_t start = before ? before->address + before->size : 0;

	for (size_t i = 0; i < count; i++) {
		if (segments[i].address <= address)
			start = MAX(start, segments[i].address);
	}
	return start;
}

uint32_t inventory_function_at(Inventory *inventory, Module *module, uint64_t address)
{
	const Function *function = binary_function_at(module->binary, address);

	if (function)
		return module_function_id(module, function);

	uint64_t start = gap_start(module, address);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(module->gaps, KEY(start)));

	if (id == 0) {
		char *name = g_strdup_printf("%s+0x%" PRIx64, binary_name(module->binary), start);

		id = add_function(inventory, (InventoryFunction){ module, NULL, name, start, 0 });
		g_hash_table_insert(module->gaps, KEY(start), KEY(id));
	}
	return id;
}

uint32_t inventory_generated_function(Inventory *inventory, const char *name)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(inventory->generated, name));

	if (id == 0) {
		char *copy = g_strdup(name);

		id = add_function(inventory, (InventoryFunction){ .name = copy });
		g_hash_table_insert(inventory->generated, copy, KEY(id));
	}
	return id;
}

uint32_t inventory_site_id(Inventory *inventory, Module *module, uint64_t address, PlaceKind kind)
{
	if (!module)
		return GENERATED_SITE;

	uint64_t key = place_key(address, kind);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(module->sites, KEY(key)));

	if (id == 0) {
		InventorySite site = { .module = module, .key = key };

		/* A fall is in the state of the entry that it has come to. */
		site.rule = binary_unwind_rule(module->binary, address, kind == PLACE_RETURN,
					       RULES_FROM_ANY);
		id = inventory->sites->len;
		g_array_append_val(inventory->sites, site);
		g_hash_table_insert(module->sites, KEY(key), KEY(id));
	}
	return place_leaves_function(key) ? id | SITE_TAIL : id;
}

InventoryFunction *inventory_function(const Inventory *inventory, uint32_t id)
{
	uint32_t index = FUNCTION_INDEX(id);

	return index != 0 && index < inventory->functions->len
		       ? &g_array_index(inventory->functions, InventoryFunction, index)
		       : NULL;
}

InventorySite *inventory_site(const Inventory *inventory, uint32_t id)
{
	uint32_t index = SITE_INDEX(id);

	return index != 0 && index < inventory->sites->len
		       ? &g_array_index(inventory->sites, InventorySite, index)
		       : NULL;
}

bool inventory_is_counted(const Inventory *inventory, uint32_t id)
{
	const InventoryFunction *entry = inventory_function(inventory, id);

	return entry && entry->function &&
	       (module_facts(entry->module, entry->function)->watch & WATCH_CALLS);
}
