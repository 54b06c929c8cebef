/* The heaviest few of many ids, in memory that depends only on how many are wanted. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
	uint64_t weight;
	uint32_t id;
} Ranked;

/* An array of Ranked. */
GArray *ranking_new(void);

/* Ids must come in ascending order. One of no weight is never ranked. */
void ranking_offer(GArray *ranking, uint32_t limit, uint32_t id, uint64_t weight);

/* Leaves at most `limit` entries: the heaviest first, and equals by id. */
void ranking_finish(GArray *ranking, uint32_t limit);

/* The finished ranking of weights[1] to weights[count]. */
GArray *ranking_of(const uint64_t *weights, uint32_t count, uint32_t limit);

/* How many of those weights are above 0 and yet not in their ranking. */
uint32_t ranking_left_out(const GArray *ranking, const uint64_t *weights, uint32_t count);
