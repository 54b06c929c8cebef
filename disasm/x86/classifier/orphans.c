/*
 * Blocks that no known branch leads to: landing pads, labels of computed gotos and, in code without
 * symbols, whole functions. Each starts with one of a few frames, which are tried in turn.
 */
#include "disasm/x86/classifier/flow.h"

enum {
	MAX_JUMP_FRAMES = 8,
	/* An adopted block may hold the jump that leads to the next ones. */
	MAX_ROUNDS = 3,
};

typedef struct {
	GArray *at_jumps; /* the distinct Frames of indirect jumps that have no known table */
	Frame body;	  /* where an exception lands: all is saved, and no argument is pushed */
	bool has_body;
} Candidates;

static void add_jump_frame(GArray *frames, const Frame *frame)
{
	for (size_t i = 0; i < frames->len; i++) {
		if (frames_agree(&g_array_index(frames, Frame, i), frame)) {
			frame_merge(&g_array_index(frames, Frame, i), frame);
			return;
		}
	}
	if (frames->len < MAX_JUMP_FRAMES)
		g_array_append_vals(frames, frame, 1);
}

static bool is_better_body(const Frame *frame, const Frame *best)
{
	if (frame_saves(frame) != frame_saves(best))
		return frame_saves(frame) > frame_saves(best);
	return frame_depth(frame) < frame_depth(best);
}

static void collect(const Node *node, const Frame *frame, void *data)
{
	const Instruction *instruction = node->instruction;
	Candidates *candidates = data;

	if (frame->thread != THREAD_CALLED)
		return;
	if (instruction_is_call(instruction)) {
		if (!candidates->has_body || is_better_body(frame, &candidates->body))
			candidates->body = *frame;
		candidates->has_body = true;
	} else if (instruction->kind == INSTRUCTION_JUMP_INDIRECT && !instruction->relative_size &&
		   !code_map_switch_targets(node->map, instruction)) {
		add_jump_frame(candidates->at_jumps, frame);
	}
}

static int deepest_first(const void *a, const void *b)
{
	int saves = (int)frame_saves(b) - (int)frame_saves(a);

	return saves ? saves
		     : (frame_depth(b) > frame_depth(a)) - (frame_depth(b) < frame_depth(a));
}

/* The likeliest first: a jump with an empty frame is a tail jump as a rule. */
static GArray *find_candidates(Flow *flow)
{
	Candidates candidates = { .at_jumps = g_array_new(false, false, sizeof(Frame)) };
	GArray *frames = candidates.at_jumps;

	flow_visit(flow, collect, &candidates);
	if (candidates.has_body)
		g_array_append_val(frames, candidates.body);
	for (size_t i = 0; i < frames->len; i++)
		frame_keep_layout(&g_array_index(frames, Frame, i));
	g_array_sort(frames, deepest_first);
	return frames;
}

static bool is_orphan(const Node *node)
{
	return node->starts_block && !node->frame;
}

static bool has_orphans(const Flow *flow)
{
	for (size_t i = 0; i < flow->count; i++) {
		if (is_orphan(&flow->nodes[i]))
			return true;
	}
	return false;
}

/* Labels come last, as they are likely to be reached from other orphans. */
static bool adopt(Flow *flow, const Frame *frames, size_t count, Trust trust)
{
	bool adopted = false;

	for (int labels = 0; labels <= 1; labels++) {
		for (Node *node = flow->nodes; node < flow->nodes + flow->count; node++) {
			for (size_t i = 0; i < count && is_orphan(node) && node->is_label == labels;
			     i++)
				adopted |= flow_start(flow, node, &frames[i], trust);
		}
	}
	return adopted;
}

void flow_adopt_orphans(Flow *flow, bool may_hold_entries)
{
	bool adopted = true;
	Frame entry = frame_at_entry();

	for (unsigned round = 0; round < MAX_ROUNDS && adopted && has_orphans(flow); round++) {
		g_autoptr(GArray) frames = find_candidates(flow);

		adopted = adopt(flow, (Frame *)frames->data, frames->len, TRUST_IF_CONFIRMED);
		if (may_hold_entries)
			adopted |= adopt(flow, &entry, 1, TRUST_IF_ALIGNED);
		else
			adopted |= adopt(flow, (Frame *)frames->data, frames->len, TRUST_GUESS);
	}
}
