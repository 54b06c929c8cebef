#include "store/stack_tree.h"

#include "store/base/large.h"

void stack_tree_init(StackTree *stacks, Rename *rename)
{
	tree_init(&stacks->tree);
	strings_init(&stacks->names);
	stacks->rename = rename;
}

void stack_tree_deinit(StackTree *stacks)
{
	tree_deinit(&stacks->tree);
	strings_deinit(&stacks->names);
}

/* The names that each kind of call adds to a chain, laid out flat for the loop over contexts. */
typedef struct {
	GArray *labels;
	uint32_t *ends;	    /* call n has those from ends[n - 1] up to ends[n] */
	uint32_t *label_of; /* by string of the profile, once it has been renamed */
} CallLabels;

static void append_label(CallLabels *calls, StackTree *stacks, const Profile *profile,
			 uint32_t name)
{
	if (!calls->label_of[name]) {
		g_autofree char *renamed = stacks->rename(profile_text(profile, name));
		calls->label_of[name] = strings_add(&stacks->names, renamed);
	}
	g_array_append_val(calls->labels, calls->label_of[name]);
}

uint32_t *stack_tree_add(StackTree *stacks, const Profile *profile)
{
	g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree uint32_t *ends = large_new0(uint32_t, profile->calls.count + 1);
	g_autofree uint32_t *label_of = large_new0(uint32_t, strings_count(&profile->strings) + 1);
	CallLabels calls = { labels, ends, label_of };
	for (uint32_t id = 1; id <= profile->calls.count; id++) {
		const CallRow *call = table_row(&profile->calls, id);
		const FrameRow *frame = profile_machine_frame(profile, call->site);
		while ((frame = profile_inner_frame(profile, frame)))
			append_label(&calls, stacks, profile, frame->name);
		append_label(&calls, stacks, profile,
			     profile_function(profile, call->function)->name);
		calls.ends[id] = labels->len;
	}

	uint32_t *node_of = large_new0(uint32_t, profile->contexts.count + 1);
	for (uint32_t id = 1; id <= profile->contexts.count; id++) {
		TreeNode context = profile->contexts.nodes[id];
		uint32_t node = node_of[context.parent];
		for (uint32_t i = ends[context.label - 1]; i < ends[context.label]; i++)
			node = tree_child(&stacks->tree, node, g_array_index(labels, uint32_t, i));
		node_of[id] = node;
	}
	return node_of;
}

void stack_tree_spell(const StackTree *stacks, uint32_t node, GString *text)
{
	size_t size = 0;
	for (uint32_t up = node; up; up = stacks->tree.nodes[up].parent)
		size += strlen(stack_tree_name(stacks, up)) + 1;
	g_string_set_size(text, size);
	for (uint32_t up = node; up; up = stacks->tree.nodes[up].parent) {
		const char *name = stack_tree_name(stacks, up);
		size_t length = strlen(name);
		text->str[--size] = ';';
		memcpy(text->str + (size -= length), name, length);
	}
	g_string_truncate(text, text->len - 1);
}
