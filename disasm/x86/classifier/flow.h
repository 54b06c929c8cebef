/* Spreads Frames along the branches of a function and its cold parts. */
#pragma once

#include "disasm/x86/classifier/frame.h"
#include "disasm/x86/code_map.h"

typedef struct {
	const Instruction *instruction;
	const CodeMap *map;
	bool starts_block;
	bool is_label;
	bool is_settled; /* reached before the trial that is running */
	Frame *frame;	 /* at the start of a block that has been reached; else NULL */
} Node;

typedef struct {
	Binary *binary;
	Node *nodes; /* by address */
	size_t count;
	int64_t budget; /* of steps; what was found is useless once it is negative */

	GQueue work;		     /* Nodes whose frame has changed */
	GQueue table_edges, returns; /* Edges that may not exist */
	GArray *journal;	     /* what the trial that is running has changed */
	bool is_guess, is_contradicted, is_confirmed, calls_aligned;
} Flow;

/* What it takes to believe a frame. */
typedef enum {
	TRUST_CERTAIN,
	TRUST_LIKELY,	    /* nothing that follows from it contradicts the rest */
	TRUST_GUESS,	    /* that, and its calls leave the stack aligned */
	TRUST_IF_ALIGNED,   /* that, and it makes such a call or is confirmed */
	TRUST_IF_CONFIRMED, /* no contradiction, and it leads to a return or to known code */
} Trust;

/* `parts` are Functions. */
Flow *flow_new(Binary *binary, const GPtrArray *parts);
void flow_free(Flow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flow, flow_free)

/* The node that starts at `address`, or NULL. */
Node *flow_node_at(const Flow *flow, uint64_t address);

/* Gives `frame` to a block and all that it leads to. Changes nothing if it is not believed. */
bool flow_start(Flow *flow, Node *block, const Frame *frame, Trust trust);

/* Calls `visit` with the frame before each instruction that has been reached, in order. */
typedef void FlowVisitor(const Node *node, const Frame *frame, void *data);
void flow_visit(Flow *flow, FlowVisitor *visit, void *data);

/* Finds frames for the blocks that no known branch leads to. */
void flow_adopt_orphans(Flow *flow, bool may_hold_entries);
