/* Speaking of the three weights. */
#pragma once

#include "store/profile.h"

/* "calls", "bytes" and "samples": the names of the columns, and the words of --by. */
extern const char *const weight_names[WEIGHT_COUNT];

/* Calls or, where there are none, the weight that there is. */
Weight weights_main(const uint64_t totals[WEIGHT_COUNT]);

/* "9 calls, 64 bytes in 5 contexts of 4 functions". The caller frees it. */
char *weights_describe(const uint64_t totals[WEIGHT_COUNT], uint32_t contexts, uint32_t functions);
