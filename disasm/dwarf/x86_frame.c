#include "disasm/dwarf/x86_frame.h"

#include <dwarf.h>
#include <glib.h>

/* By DWARF's numbers. */
static const uint8_t REGISTERS[] = { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP,
				     R8,  R9,  R10, R11, R12, R13, R14, R15 };

enum {
	DWARF_RIP = 16,
	MAX_STACK = 8,
	/* Bases that are no Register. */
	CONSTANT = NO_REGISTER,
	FRAME_BASE,
};

/* What an expression comes to, in the terms of an UnwindRule: base + offset, or [that] + addend. */
typedef struct {
	uint8_t base;
	bool indirect;
	uint64_t offset, addend;
} Value;

typedef struct {
	Value values[MAX_STACK];
	size_t depth;
} Stack;

static bool push(Stack *stack, uint8_t base, uint64_t offset)
{
	if (stack->depth == MAX_STACK)
		return false;
	stack->values[stack->depth++] = (Value){ .base = base, .offset = offset };
	return true;
}

/* rip is a known number, which is what turns the expression for a PLT into a plain rule. */
static bool push_register(Stack *stack, uint64_t number, uint64_t offset, uint64_t rip)
{
	if (number == DWARF_RIP)
		return push(stack, CONSTANT, rip + offset);
	return number < G_N_ELEMENTS(REGISTERS) && push(stack, REGISTERS[number], offset);
}

static bool dereference(Stack *stack)
{
	Value *top = stack->depth ? &stack->values[stack->depth - 1] : NULL;

	if (!top || top->indirect || top->base == CONSTANT)
		return false;
	top->indirect = true;
	return true;
}

static bool combine(Stack *stack, uint8_t operation)
{
	if (stack->depth < 2)
		return false;

	Value right = stack->values[--stack->depth], *left = &stack->values[stack->depth - 1];

	if (operation == DW_OP_plus && left->base == CONSTANT) {
		Value constant = *left;

		*left = right;
		right = constant;
	}
	if (right.base != CONSTANT)
		return false;
	if (operation == DW_OP_plus || operation == DW_OP_minus) {
		*(left->indirect ? &left->addend : &left->offset) +=
			operation == DW_OP_plus ? right.offset : -right.offset;
		return true;
	}
	if (operation == DW_OP_and)
		left->offset &= right.offset;
	else if (operation == DW_OP_mul)
		left->offset *= right.offset;
	else if (operation == DW_OP_shl)
		left->offset = right.offset < 64 ? left->offset << right.offset : 0;
	else if (operation == DW_OP_ge)
		left->offset = (int64_t)left->offset >= (int64_t)right.offset;
	else
		return false;
	return left->base == CONSTANT;
}

static bool apply(Stack *stack, const Dwarf_Op *op, uint64_t rip)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(stack, CONSTANT, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(stack, CONSTANT, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(stack, op->atom - DW_OP_breg0, op->number, rip);
	case DW_OP_bregx:
		return push_register(stack, op->number, op->number2, rip);
	case DW_OP_call_frame_cfa:
		return push(stack, FRAME_BASE, 0);
	case DW_OP_plus_uconst:
		return push(stack, CONSTANT, op->number) && combine(stack, DW_OP_plus);
	case DW_OP_deref:
		return dereference(stack);
	default:
		return combine(stack, op->atom);
	}
}

static bool evaluate(const Dwarf_Op *ops, size_t count, uint64_t rip, Value *result)
{
	Stack stack = { .depth = 0 };

	for (size_t i = 0; i < count; i++)
		if (!apply(&stack, &ops[i], rip))
			return false;
	if (stack.depth)
		*result = stack.values[stack.depth - 1];
	return stack.depth;
}

/* Where the caller's value of a register is. */
typedef struct {
	enum {
		PLACE_UNKNOWN,
		PLACE_UNDEFINED,
		PLACE_SAME,
		PLACE_REGISTER, /* `base` */
		PLACE_MEMORY,	/* at `base` + `offset` */
	} kind;
	uint8_t base;
	int64_t offset;
} Place;

static Place place_of(Dwarf_Frame *frame, int number, uint64_t rip)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	Value address;

	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
		return (Place){ .kind = PLACE_UNKNOWN };
	if (count == 0)
		return (Place){ .kind = ops ? PLACE_UNDEFINED : PLACE_SAME };
	if (count == 1 && ops->atom == DW_OP_regx && ops->number < G_N_ELEMENTS(REGISTERS))
		return (Place){ PLACE_REGISTER, REGISTERS[ops->number], 0 };
	if (evaluate(ops, count, rip, &address) && !address.indirect)
		return (Place){ PLACE_MEMORY, address.base, address.offset };
	return (Place){ .kind = PLACE_UNKNOWN };
}

static Place place_of_register(Dwarf_Frame *frame, Register wanted, uint64_t rip)
{
	int number = 0;

	while (REGISTERS[number] != wanted)
		number++;
	return place_of(frame, number, rip);
}

static bool set_frame_base(UnwindRule *rule, Dwarf_Frame *frame, uint64_t rip)
{
	Dwarf_Op *ops;
	size_t count;
	Value value;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !evaluate(ops, count, rip, &value))
		return false;
	rule->base = value.base;
	rule->indirect = value.indirect;
	rule->offset = value.offset;
	rule->addend = value.addend;
	return value.base < REGISTER_COUNT && rule->offset == (int64_t)value.offset &&
	       rule->addend == (int64_t)value.addend;
}

static void set_saved(UnwindRule *rule, size_t index, Place place)
{
	bool fits = place.offset > SAVED_LOST && place.offset < SAVED_UNCHANGED;

	/* libdw calls rbx undefined when the CFI does not mention it. */
	if (place.kind == PLACE_SAME ||
	    (place.kind == PLACE_UNDEFINED && CALLEE_SAVED[index] == RBX)) {
		rule->saved[index] = SAVED_UNCHANGED;
	} else if (place.kind == PLACE_MEMORY && fits &&
		   (place.base == FRAME_BASE || place.base == RBP)) {
		rule->saved[index] = place.offset;
		rule->saved_from_rbp |= (place.base == RBP) << index;
	} else {
		rule->saved[index] = SAVED_LOST;
	}
}

UnwindRule x86_frame_rule(Dwarf_Frame *frame, uint64_t address)
{
	const UnwindRule unknown = { .kind = UNWIND_UNKNOWN };
	UnwindRule rule = { .kind = UNWIND_FRAME, .return_register = NO_REGISTER };
	bool is_signal = false;
	Place caller = place_of(frame, dwarf_frame_info(frame, NULL, NULL, &is_signal), address);

	if (is_signal)
		return (UnwindRule){ .kind = UNWIND_SIGNAL };
	if (caller.kind == PLACE_UNDEFINED)
		return (UnwindRule){ .kind = UNWIND_OUTERMOST };
	if (caller.kind == PLACE_REGISTER)
		rule.return_register = caller.base;
	else if (caller.kind != PLACE_MEMORY || caller.base != FRAME_BASE || caller.offset != -8)
		return unknown;
	if (!set_frame_base(&rule, frame, address))
		return unknown;

	/* In longjmp the frame base is the jmp_buf, and the caller's stack pointer is elsewhere. */
	Place stack = place_of_register(frame, RSP, address);

	if (stack.kind == PLACE_REGISTER || stack.kind == PLACE_MEMORY)
		return unknown;
	for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++)
		set_saved(&rule, i, place_of_register(frame, CALLEE_SAVED[i], address));
	return rule;
}
