/* The notes of stacks that several threads may run on, as the controller keeps them. */
#include "tracer/probe/notes.h"
#include "tracer/space/blocks.h"
#include "tracer/space/places.h"

enum {
	REGIONS_AT_ONCE = 8,
};

/* While the process had one thread, that kept the notes of all stacks. */
static void take_over_notes(Space *space, Note *notes, uint64_t low)
{
	ThreadBlock *first = space->blocks->pdata[0];
	Block *block = &first->block;

	if (!notes_private(block, low, false) &&
	    !notes_private(block, low + REGION_SIZE - 1, false))
		return;
	for (size_t i = 0; i < REGION_SIZE / sizeof *notes; i++) {
		uint64_t slot = low + i * sizeof *notes;
		const Note *note =
			notes_on_own_stack(block, slot) ? NULL : notes_private(block, slot, false);

		if (note && note->context != NO_NODE)
			notes[i] = (Note){ note->context, block->tree };
	}
}

static Extent *add_region(Space *space, uint64_t number)
{
	Extent *spare = &space->spare_regions;

	if (spare->size == 0 &&
	    !arena_take(&space->arena, (uint64_t)REGIONS_AT_ONCE * REGION_SIZE, spare))
		return NULL;

	Extent *region = g_memdup2(spare, sizeof *spare);

	spare->local += REGION_SIZE;
	spare->remote += REGION_SIZE;
	spare->size -= REGION_SIZE;
	g_hash_table_insert(space->shared_regions, KEY(number), region);
	take_over_notes(space, (Note *)region->local, number * REGION_SIZE);
	return region;
}

Note *host_shared_note(Block *block, uint64_t slot)
{
	Space *space = block->host;
	uint64_t number = slot / REGION_SIZE;
	Extent *region = g_hash_table_lookup(space->shared_regions, KEY(number));

	if (!region && !(region = add_region(space, number))) {
		block->lack = LACKS_CONTROLLER;
		return NULL;
	}
	places_offer(space,
		     &(Place){ .key = place_key(number, PLACE_REGION), .next = region->remote });
	return (Note *)region->local + slot % REGION_SIZE / sizeof(Note);
}

const Node *host_node(Block *block, uint32_t tree, NodeRef ref)
{
	Space *space = block->host;

	if (tree - 1 >= space->blocks->len)
		return block_node(block, NO_NODE);

	const ThreadBlock *other = space->blocks->pdata[tree - 1];

	places_offer(space, &(Place){ .key = place_key(tree, PLACE_TREE),
				      .site = other->node_capacity,
				      .next = other->gs_base + GS_NODES });
	return block_node(&other->block, ref);
}
