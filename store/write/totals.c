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
