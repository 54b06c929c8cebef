/*
 * A note is the context of the frame whose return address lies at some stack address, its slot.
 * Notes mirror the stack region by region, so none is ever lost to another.
 *
 * A function that takes notes does so at every entry. So while it runs, the note at its slot is its
 * own: nothing else has been entered there since. The note of a frame that has returned stays
 * behind, and may be believed only for code that takes notes, and only if it names that code's
 * function.
 */
#pragma once

#include "tracer/probe/block.h"

/* No stack is within a region's size of this. */
#define NO_WINDOW (UINT64_C(1) << 63)

NodeRef *notes_find(Block *block, uint64_t slot, bool create);

/* Where the note for `slot` is kept; NULL if its region has none and none is or can be created. */
static inline NodeRef *notes_at(Block *block, uint64_t slot, bool create)
{
#if !__STDC_HOSTED__
	uint64_t distance = slot - block->header->window_low;

	if (distance < REGION_SIZE)
		return (NodeRef *)((char *)block->header + block->header->window_offset + distance);
#endif
	return notes_find(block, slot, create);
}

static inline bool notes_on_own_stack(const Block *block, uint64_t slot)
{
	return slot - block->stack_low < block->stack_high - block->stack_low;
}

static inline bool notes_trusted(const Block *block, uint64_t slot)
{
	return block->trust == TRUST_ANY_STACK ||
	       (block->trust == TRUST_OWN_STACK && notes_on_own_stack(block, slot));
}
