#include "tracer/patch/hot_stub.h"

#include "tracer/patch/stubs.h"
#include "tracer/probe/tree.h"

_Static_assert(BUCKETS_PER_NODE * sizeof(NodeRef) == 2 * (size_t)NODE_WORDS, "buckets are OPERAND_GS_PAIRS");

typedef struct {
	const HotStub *stub;
	CodeBuffer buffer;
	Register notes, node; /* the two that it works with */
	size_t misses[4], miss_count;
} Writer;

bool hot_stub_can_count(const Place *site)
{
	const UnwindRule *rule = &site->rule;

	return (site->flags & PLACE_NOTED) && rule->kind == UNWIND_FRAME &&
	       (rule->base == RSP
			? !rule->indirect && rule->offset >= 8 && rule->offset < REGION_SIZE / 2
			: rule->base == RBP || rule->base == RBX);
}

static void miss_if(Writer *writer, Condition condition)
{
	writer->misses[writer->miss_count++] = assemble_branch(&writer->buffer, condition);
}

/* Turns a stack address into the place of its note, which has `room` more bytes of notes after it.
 */
static void find_note(Writer *writer, Register address, uint32_t room)
{
	CodeBuffer *code = &writer->buffer;

	assemble(code, OP_SUBTRACT_LOAD, WORD_64, address, at_gs(GS_WINDOW_LOW));
	assemble_compare_with(code, WORD_64, in_register(address), REGION_SIZE - room);
	miss_if(writer, IF_NOT_BELOW);
	assemble(code, OP_ADD_LOAD, WORD_64, address, at_gs(GS_WINDOW_OFFSET));
}

/* Leaves the caller's note in `node`, and the place for the callee's in `notes`. */
static void load_callers_note(Writer *writer)
{
	const UnwindRule *rule = &writer->stub->site->rule;
	CodeBuffer *code = &writer->buffer;
	Register node = writer->node;
	int32_t distance = rule->base == RSP ? rule->offset - (writer->stub->is_call ? 0 : 8) : 0;

	assemble(code, OP_LOAD, WORD_64, writer->notes, in_register(RSP));
	find_note(writer, writer->notes, (uint32_t)distance);
	if (rule->base == RSP) {
		assemble(code, OP_LOAD, WORD_32, node,
			 (Operand){ OPERAND_GS, writer->notes, distance });
		return;
	}

	Operand base = { OPERAND_MEMORY, rule->base, rule->offset };

	if (rule->indirect) {
		assemble(code, OP_LOAD, WORD_64, node, base);
		base = (Operand){ OPERAND_MEMORY, node, rule->addend };
	}
	base.displacement -= 8;
	assemble(code, OP_LOAD_ADDRESS, WORD_64, node, base);
	find_note(writer, node, 0);
	assemble(code, OP_LOAD, WORD_32, node, (Operand){ OPERAND_GS, node, 0 });
}

static Operand field(const Writer *writer, size_t offset)
{
	return (Operand){ OPERAND_GS_WORDS, writer->node, (int64_t)(GS_NODES + offset) };
}

/*
 * The hot path. It does what event_record() does when the caller's note is in the window and the
 * transition is at the front of its bucket, and else changes nothing. It needs no more checks,
 * since:
 *
 *  - the site's function takes notes, so the note at its frame's slot is its own (notes.h);
 *  - the window holds only notes that may be believed;
 *  - a node in that bucket with this site and function has that note as its parent (tree.h), and
 *    a missing note is the empty node, which has no children;
 *  - the block is this thread's alone, and no signal handler runs until the stub has ended.
 */
static void write_count(Writer *writer)
{
	const HotStub *stub = writer->stub;
	CodeBuffer *code = &writer->buffer;
	int64_t bucket = tree_bucket_distance(stub->site->site, stub->function) + 1;

	load_callers_note(writer);
	assemble_negate(code, writer->node);
	assemble(code, OP_LOAD, WORD_32, writer->node,
		 (Operand){ OPERAND_GS_PAIRS, writer->node, -bucket * (int64_t)sizeof(NodeRef) });
	assemble_compare_with(code, WORD_32, field(writer, offsetof(Node, site)), stub->site->site);
	miss_if(writer, IF_NOT_EQUAL);
	assemble_compare_with(code, WORD_32, field(writer, offsetof(Node, function)),
			      stub->function);
	miss_if(writer, IF_NOT_EQUAL);
	assemble_increment(code, field(writer, offsetof(Node, count)));
	if (stub->function == FUNCTION_POINT)
		return;
	if (stub->may_fold)
		assemble(code, OP_LOAD, WORD_32, writer->node,
			 field(writer, offsetof(Node, context)));
	assemble(code, OP_STORE, WORD_32, writer->node, (Operand){ OPERAND_GS, writer->notes, 0 });
}

/* One that need not be saved if there is any, and else one that is seldom waited for. */
static Register pick_register(DeadState dead, Register taken)
{
	static const Register choices[] = { R11, R10, RAX, RCX, RDX, RSI, RDI, R8, R9 };

	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
		if (choices[i] != taken && dead.registers >> choices[i] & 1)
			return choices[i];
	}
	return taken == R11 ? R10 : R11;
}

static void keep_register(Writer *writer, Opcode opcode, Register number)
{
	if (!(writer->stub->dead.registers >> number & 1))
		assemble(&writer->buffer, opcode, WORD_64, number,
			 at_gs(GS_SCRATCH + 8 * (number == writer->node)));
}

static void write_restore(Writer *writer)
{
	if (!writer->stub->dead.flags)
		assemble_restore_flags(&writer->buffer, at_gs(GS_FLAGS));
	keep_register(writer, OP_LOAD, writer->notes);
	keep_register(writer, OP_LOAD, writer->node);
}

static void write_save(Writer *writer)
{
	keep_register(writer, OP_STORE, writer->notes);
	keep_register(writer, OP_STORE, writer->node);
	if (!writer->stub->dead.flags)
		assemble_save_flags(&writer->buffer, at_gs(GS_FLAGS));
}

/* In halves, which takes no register. Gives the number of branches. */
static size_t write_guards(Writer *writer, size_t *failures)
{
	size_t count = 0;

	for (; count < 2 * writer->stub->guard_count; count++) {
		Guard guard = writer->stub->guards[count / 2];

		guard.word.displacement += 4 * (int64_t)(count % 2);
		assemble_compare_with(&writer->buffer, WORD_32, guard.word,
				      (uint32_t)(guard.value >> 32 * (count % 2)));
		failures[count] = assemble_branch(&writer->buffer, IF_NOT_EQUAL);
	}
	return count;
}

static void write_next(Writer *writer)
{
	const HotStub *stub = writer->stub;
	CodeBuffer *code = &writer->buffer;

	if (stub->callee && stub->callee->is_plain &&
	    stubs_can_copy_body(&stub->callee_code, stub->callee, code_buffer_end(code)))
		stubs_copy_body(&stub->callee_code, stub->callee, code);
	else
		assemble_jump(code, stub->next);
}

uint64_t hot_stub_write(Space *space, Mapping *mapping, const HotStub *stub)
{
	Writer writer = { .stub = stub };
	CodeBuffer *code = &writer.buffer;
	size_t failures[2 * G_N_ELEMENTS(stub->guards)];
	/* Guards come before the saves, unless they would spoil the flags. */
	bool saves_first = !stub->dead.flags && (stub->site || stub->guard_count > 0);

	if (!stubs_begin(space, mapping, code))
		return 0;
	writer.node = stub->dead.flags ? pick_register(stub->dead, NO_REGISTER) : RAX;
	writer.notes = pick_register(stub->dead, writer.node);
	if (saves_first)
		write_save(&writer);

	size_t failure_count = write_guards(&writer, failures);

	if (stub->site && !saves_first)
		write_save(&writer);
	if (stub->site)
		write_count(&writer);
	if (stub->site || saves_first)
		write_restore(&writer);
	write_next(&writer);
	if (stub->site) {
		for (size_t i = 0; i < writer.miss_count; i++)
			assemble_land(code, writer.misses[i]);
		write_restore(&writer);
		assemble_jump(code, stub->slow);
	}
	for (size_t i = 0; i < failure_count; i++)
		assemble_land(code, failures[i]);
	if (failure_count > 0 && saves_first)
		write_restore(&writer);
	if (stub->otherwise_is_slot)
		assemble_jump_through(
			code, (Operand){ OPERAND_ABSOLUTE, NO_REGISTER, (int64_t)stub->otherwise });
	else if (failure_count > 0)
		assemble_jump(code, stub->otherwise);
	space->recording->stats.hot_stubs++;
	return stubs_finish(space, code) ? code->address : 0;
}
