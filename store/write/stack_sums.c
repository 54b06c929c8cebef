#include "store/write/stack_sums.h"

#include "store/base/large.h"
#include "store/stack_tree.h"

static uint32_t *find_namesakes(const Profile *profile)
{
	g_auto(StackTree) stacks;
	stack_tree_init(&stacks, g_strdup);
	uint32_t *namesakes = stack_tree_add(&stacks, profile);
	tree_freeze(&stacks.tree);
	g_autofree uint32_t *first_of_node = large_new0(uint32_t, stacks.tree.count + 1);
	for (uint32_t context = 1; context <= profile->contexts.count; context++) {
		uint32_t *first = &first_of_node[namesakes[context]];
		if (!*first)
			*first = context;
		namesakes[context] = *first;
	}
	return namesakes;
}

static uint32_t *count_names(const Profile *profile)
{
	g_autofree uint32_t *inlined = large_new0(uint32_t, profile->calls.count + 1);
	for (uint32_t id = 1; id <= profile->calls.count; id++) {
		const CallRow *call = table_row(&profile->calls, id);
		const FrameRow *frame = profile_machine_frame(profile, call->site);
		while ((frame = profile_inner_frame(profile, frame)))
			inlined[id]++;
	}
	uint32_t *depths = large_new0(uint32_t, profile->contexts.count + 1);
	for (uint32_t context = 1; context <= profile->contexts.count; context++) {
		TreeNode node = profile->contexts.nodes[context];
		depths[context] = depths[node.parent] + inlined[node.label] + 1;
	}
	return depths;
}

static uint32_t function_if_first(const void *data, uint32_t context)
{
	const StackSums *stacks = data;
	return stacks->namesakes[context] == context
		       ? profile_call(stacks->profile, context)->function
		       : 0;
}

static void *compute(void *data)
{
	StackSums *stacks = data;
	const Profile *profile = stacks->profile;
	uint32_t count = profile->contexts.count;
	stacks->namesakes = find_namesakes(profile);
	for (Weight weight = 0; weight < WEIGHT_COUNT; weight++)
		if (profile->totals[weight])
			stacks->weights[weight] =
				profile_sum_by(profile, weight, stacks->namesakes, count);
	stacks->depths = count_names(profile);
	stacks->by_function =
		groups_by_key(count, profile->functions.count, function_if_first, stacks);
	return NULL;
}

StackSums *stack_sums_start(const Profile *profile)
{
	StackSums *stacks = g_new0(StackSums, 1);
	stacks->profile = profile;
	stacks->thread = g_thread_try_new("stacks", compute, stacks, NULL);
	/* A limit on processes must not cost the recording. */
	if (!stacks->thread)
		compute(stacks);
	return stacks;
}

void stack_sums_wait(StackSums *stacks)
{
	g_clear_pointer(&stacks->thread, g_thread_join);
}

void stack_sums_free(StackSums *stacks)
{
	stack_sums_wait(stacks);
	g_free(stacks->namesakes);
	g_free(stacks->depths);
	for (Weight weight = 0; weight < WEIGHT_COUNT; weight++)
		g_free(stacks->weights[weight]);
	groups_deinit(&stacks->by_function);
	g_free(stacks);
}
