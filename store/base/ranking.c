#include "store/base/ranking.h"

GArray *ranking_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(Ranked));
}

static int heaviest_first(const void *left, const void *right)
{
	const Ranked *a = left, *b = right;
	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

void ranking_finish(GArray *ranking, uint32_t limit)
{
	g_array_sort(ranking, heaviest_first);
	g_array_set_size(ranking, MIN(ranking->len, limit));
}

void ranking_offer(GArray *ranking, uint32_t limit, uint32_t id, uint64_t weight)
{
	/* Once the first `limit` entries are sorted, the last of them is the bar to clear. */
	if (!weight ||
	    (ranking->len >= limit && weight <= g_array_index(ranking, Ranked, limit - 1).weight))
		return;
	g_array_append_vals(ranking, &(Ranked){ weight, id }, 1);
	if (ranking->len == limit || ranking->len / 2 == limit)
		ranking_finish(ranking, limit);
}

GArray *ranking_of(const uint64_t *weights, uint32_t count, uint32_t limit)
{
	GArray *ranking = ranking_new();
	for (uint32_t id = 1; id <= count; id++)
		ranking_offer(ranking, limit, id, weights[id]);
	ranking_finish(ranking, limit);
	return ranking;
}

uint32_t ranking_left_out(const GArray *ranking, const uint64_t *weights, uint32_t count)
{
	uint32_t weighty = 0;
	for (uint32_t id = 1; id <= count; id++)
		weighty += weights[id] != 0;
	return weighty - ranking->len;
}
