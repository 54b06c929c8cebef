#include "store/weights.h"

#include <inttypes.h>

const char *const weight_names[WEIGHT_COUNT] = { "calls", "bytes", "samples" };

Weight weights_main(const uint64_t totals[WEIGHT_COUNT])
{
	for (Weight weight = 0; weight < WEIGHT_COUNT; weight++)
		if (totals[weight])
			return weight;
	return WEIGHT_CALLS;
}

char *weights_describe(const uint64_t totals[WEIGHT_COUNT], uint32_t contexts, uint32_t functions)
{
	GString *text = g_string_new(NULL);
	for (Weight weight = 0; weight < WEIGHT_COUNT; weight++)
		if (totals[weight] || weight == weights_main(totals))
			g_string_append_printf(text, "%s%" PRIu64 " %s", text->len ? ", " : "",
					       totals[weight], weight_names[weight]);
	g_string_append_printf(text, " in %u contexts of %u functions", contexts, functions);
	return g_string_free(text, FALSE);
}
