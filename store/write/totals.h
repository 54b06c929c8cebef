/* Sums over the tree, which are stored so that no query needs to make them. */
#pragma once

#include "store/profile_tables.h"

typedef struct {
	uint64_t contexts;
	uint64_t weights[WEIGHT_COUNT];
} FunctionTotals;

/* By function. The caller frees it. */
FunctionTotals *totals_by_function(const Profile *profile);
