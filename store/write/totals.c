#include "store/write/totals.h"

FunctionTotals *totals_by_function(const Profile *profile)
{
	FunctionTotals *totals = g_new0(FunctionTotals, profile->functions.count + 1);
	const uint64_t *weights[WEIGHT_COUNT];
	for (Weight weight = 0; weight < WEIGHT_COUNT; weight++)
		weights[weight] = profile_weights(profile, weight);
	for (uint32_t context = 1; context <= profile->contexts.count; context++) {
		FunctionTotals *sums = &totals[profile_call(profile, context)->function];
		sums->contexts++;
		for (Weight weight = 0; weight < WEIGHT_COUNT; weight++)
			if (weights[weight])
				sums->weights[weight] += weights[weight][context];
	}
	return totals;
}

void totals_derive_edges(Profile *profile)
{
	const uint64_t *calls = profile_weights(profile, WEIGHT_CALLS);
	if (!calls || profile_is_folded(profile))
		return;
	/* A site nearly always has one caller, so summing by kind of call saves most lookups. */
	struct {
		uint32_t caller, callee;
		uint64_t calls;
	} *pending = g_malloc0_n(profile->calls.count + 1, sizeof *pending), *edge;
	for (uint32_t context = 1; context <= profile->contexts.count; context++) {
		TreeNode node = profile->contexts.nodes[context];
		uint32_t caller = profile_call(profile, node.parent)->function;
		edge = &pending[node.label];
		if (edge->caller != caller || !edge->callee) {
			profile_add_edge(profile, edge->caller, edge->callee, edge->calls);
			edge->caller = caller;
			edge->callee = profile_call(profile, context)->function;
			edge->calls = 0;
		}
		edge->calls += calls[context];
	}
	for (edge = pending + profile->calls.count; edge > pending; edge--)
		profile_add_edge(profile, edge->caller, edge->callee, edge->calls);
	g_free(pending);
}
