/* --snapshot and --core: one sample of each thread, by the same walk and tree as any other. */
#include <inttypes.h>
#include <stdio.h>

#include "store/base/text.h"
#include "tracer/commands.h"
#include "tracer/control/threads.h"
#include "tracer/failure.h"
#include "tracer/inventory/naming.h"
#include "tracer/probe/unwind.h"
#include "tracer/snapshot/core.h"
#include "tracer/space/mappings.h"
#include "tracer/space/places.h"
#include "tracer/start/attach.h"

/* A machine frame, and the site that it is at. */
typedef struct {
	uint32_t function, site;
} StackFrame;

typedef struct {
	pid_t tid;
	char *name;
	GArray *frames; /* StackFrame, innermost first */
} Stack;

static void stack_clear(void *stack)
{
	g_free(((Stack *)stack)->name);
	g_array_unref(((Stack *)stack)->frames);
}

/* A PLT stub or a null pointer is no frame, so the first one shown is at its call. */
static uint32_t innermost_site(Block *block, const Place *place, const Registers *registers)
{
	Frame frame = { *registers, ALL_REGISTERS };
	bool is_frame = place->function != 0 && !(place->flags & PLACE_STUB);
	uint64_t slot = !is_frame && place->rule.kind == UNWIND_FRAME
				? unwind_slot(block, place, &frame)
				: 0,
		 pc;

	if (slot != 0 && unwind_call(block, &place->rule, slot, &frame, &pc))
		return host_place(block, place_key(pc, PLACE_RETURN))->site;
	return is_frame ? place->site : 0;
}

static void take_stack(Space *space, Tracee *thread, GArray *stacks)
{
	Registers registers = tracee_general_registers(thread);
	Stack stack = { thread->tid, space->fixed_areas ? NULL : procfs_read(thread->tid, "comm"),
			g_array_new(false, false, sizeof(StackFrame)) };
	ThreadBlock *block = blocks_take(space, (Range){ 0 });

	space->injector.tracee = thread;

	const Place *place = places_get(space, place_key(thread->registers.rip, PLACE_INTERRUPTED));
	NodeRef ref = block ? blocks_walk(block, thread->registers.rip, &registers) : NO_NODE;

	if (block)
		blocks_add_sample(block, ref);

	for (uint32_t site = block ? innermost_site(&block->block, place, &registers) : 0;
	     ref > ROOT_NODE;) {
		const Node *node = block_node(&block->block, ref);
		StackFrame frame = { node->function, site };

		g_array_append_val(stack.frames, frame);
		site = node->site;
		ref = node->parent;
	}
	if (block)
		blocks_give_back(block);
	g_array_append_val(stacks, stack);
}

static void take_stacks(Space *space, Tracee *const *threads, size_t count, GArray *stacks)
{
	if (!space_furnish(space, NULL)) {
		fail(&space->recording->error,
		     "cannot make memory for the stacks; raise ulimit -n");
		return;
	}
	space->injector.tracee = threads[0];
	mappings_sync(space, threads[0]->tid, (Range){ 0 });
	for (size_t i = 0; i < count; i++)
		take_stack(space, threads[i], stacks);
}

static void print_frame(Inventory *inventory, StackFrame frame, unsigned *number)
{
	g_autoptr(GArray) sources = g_array_new(false, true, sizeof(SourceFrame));
	const InventorySite *site = inventory_site(inventory, frame.site);

	naming_sources(site, sources);
	for (guint i = 0; i < sources->len; i++) {
		SourceFrame source = g_array_index(sources, SourceFrame, i);
		g_autoptr(GString) line = g_string_new(NULL);

		g_string_printf(line, "#%-3u %s", (*number)++,
				source.function ? source.function
						: naming_name(inventory, frame.function));
		if (source.file)
			g_string_append_printf(line, " at %s:%u", source.file, source.line);
		if (source.function)
			g_string_append(line, " (inlined)");
		else if (site && site->module)
			g_string_append_printf(line, " (%s+0x%" PRIx64 ")",
					       binary_name(site->module->binary),
					       place_address(site->key));

		g_autofree char *printable = text_printable(line->str);

		puts(printable);
	}
}

static int compare_stacks(const void *a, const void *b)
{
	return ((const Stack *)a)->tid - ((const Stack *)b)->tid;
}

static void print_stacks(Inventory *inventory, GArray *stacks)
{
	g_array_sort(stacks, compare_stacks);
	for (guint i = 0; i < stacks->len; i++) {
		const Stack *stack = &g_array_index(stacks, Stack, i);
		g_autofree char *name =
			stack->name ? text_printable(g_strchomp(stack->name)) : NULL;
		unsigned number = 0;

		printf("%sThread %d%s%s:\n", i > 0 ? "\n" : "", stack->tid, name ? " " : "",
		       name ? name : "");
		for (guint k = 0; k < stack->frames->len; k++)
			print_frame(inventory, g_array_index(stack->frames, StackFrame, k),
				    &number);
	}
}

static void inspect_team(Team *team, void *stacks)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();

	for (guint i = 0; i < team->threads->len; i++) {
		Thread *thread = team->threads->pdata[i];

		if (thread->is_parked)
			g_ptr_array_add(threads, &thread->tracee);
	}
	take_stacks(team->space, (Tracee **)threads->pdata, threads->len, stacks);
}

static bool read_process(Recorder *recorder, GArray *stacks, GError **error)
{
	recorder->inspect = inspect_team;
	recorder->inspection = stacks;
	return attach_process(recorder, settings_of(recorder)->attach, error) &&
	       recorder_trace(recorder);
}

static bool read_core(Recorder *recorder, const char *path, GArray *stacks, GError **error)
{
	g_autoptr(GArray) threads = g_array_new(false, false, sizeof(Tracee));
	g_autoptr(GPtrArray) pointers = g_ptr_array_new();
	Space *space = space_new(&recorder->recording, 0);
	bool is_open = core_open(path, space, threads, &recorder->recording.error, error);

	for (guint i = 0; i < threads->len; i++)
		g_ptr_array_add(pointers, &g_array_index(threads, Tracee, i));
	if (is_open)
		take_stacks(space, (Tracee **)pointers->pdata, pointers->len, stacks);
	for (guint i = 0; i < space->blocks->len && recorder->output; i++)
		blocks_harvest(space->blocks->pdata[i], HARVEST_LAST);
	recorder->command = g_strdup(path);
	space_free(space);
	return is_open;
}

static bool save(Recorder *recorder, GError **error)
{
	Profile *profile = recorder->recording.inventory.profile;

	profile_set_run(profile, &(ProfileRun){ .command = recorder->command,
						.options = settings_of(recorder)->options,
						.engine = "snapshot",
						.started = recorder->wall_started_at,
						.exit_status = -1,
						.complete = !recorder->recording.error });
	return output_save(recorder->output, profile, true, error);
}

static int run(int pid, const char *core, const char *path)
{
	static Recorder recorder;
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(SourceLine));
	g_autoptr(GArray) stacks = g_array_new(false, false, sizeof(Stack));
	g_autoptr(GError) error = NULL;
	g_autoptr(Output) output = path ? output_open(path, &error) : NULL;
	Settings settings = { .attach = pid,
			      .options = core ? "--core" : "--snapshot",
			      .engine = ENGINE_STEP,
			      .modules = (char *[]){ "", NULL },
			      .lines = lines };

	g_array_set_clear_func(stacks, stack_clear);
	recorder_init(&recorder, &settings, output, 0);
	if (!error && (core ? read_core(&recorder, core, stacks, &error)
			    : read_process(&recorder, stacks, &error))) {
		print_stacks(&recorder.recording.inventory, stacks);
		if (output)
			save(&recorder, &error);
	}
	if (!error && stacks->len == 0)
		fail(&error, "the process ended before its stacks could be read");
	if (error || recorder.recording.error)
		say("%s", (error ? error : recorder.recording.error)->message);
	return error || recorder.recording.error ? EXIT_OWN_FAILURE : 0;
}

int command_snapshot(int pid, const char *output)
{
	return run(pid, NULL, output);
}

int command_core(const char *path, const char *output)
{
	return run(0, path, output);
}
