/* The sums over contexts that have the same chain of names, made on a second core. */
#pragma once

#include "store/base/groups.h"
#include "store/profile_tables.h"

/* The arrays are by context. A chain is known by the first context that has it. */
typedef struct {
	const Profile *profile;
	GThread *thread;
	uint32_t *namesakes;		 /* the first context with the same chain */
	uint32_t *depths;		 /* the number of names */
	uint64_t *weights[WEIGHT_COUNT]; /* of the chain, at its first context; NULL if all are 0 */
	Groups by_function;		 /* first contexts; the others are in group 0 */
} StackSums;

/* The profile's contexts, weights and names must not change until the sums have been waited for. */
StackSums *stack_sums_start(const Profile *profile);
void stack_sums_wait(StackSums *stacks);
void stack_sums_free(StackSums *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackSums, stack_sums_free)
