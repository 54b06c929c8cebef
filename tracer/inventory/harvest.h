/* Adds a thread's tree to the profile. The program can write to the tree, so all is checked. */
#pragma once

#include "tracer/inventory/inventory.h"

/* How far one tree has been harvested. It starts out zeroed. */
typedef struct {
	uint32_t node_count;
	uint32_t known_count; /* the nodes whose contexts have been looked for, harvested or not */
	uint32_t seen_count;  /* how many there were at the last look */
	int64_t next_look;    /* microseconds */
	uint32_t context_capacity;
	uint32_t *contexts; /* by node: its context in the profile, or 0 if none is needed yet */
	uint64_t *taken;    /* by node: the count so far, while the thread may still add to it */
} Harvest;

typedef enum {
	HARVEST_RUNNING, /* its thread goes on counting */
	HARVEST_LAST,
	HARVEST_DISCARD, /* as HARVEST_RUNNING, but the counts are dropped */
} HarvestMode;

/* Adds what was counted since the last time, also to `thread` of the profile unless that is 0. */
void harvest_block(Harvest *harvest, Inventory *inventory, const Block *block, uint32_t thread,
		   HarvestMode mode);
/* Finds the contexts of a few nodes, to save that work at the end. False if none is due. */
bool harvest_ahead(Harvest *harvest, Inventory *inventory, const Block *block);
void harvest_deinit(Harvest *harvest);
