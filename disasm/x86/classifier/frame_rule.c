/* Of the ways in which a Frame leads to its caller's, picks the one that compilers put in CFI. */
#include "disasm/x86/classifier/frame.h"

/* Those that outlast a call come first. */
static const Register BASES[] = { RBP, RBX, R12, R13, R14, R15, R11, R10,
				  RAX, RCX, RDX, RSI, RDI, R8,	R9 };

static bool fits_rule(int64_t offset)
{
	return offset > SAVED_LOST && offset < SAVED_UNCHANGED;
}

static bool use_register(const Frame *frame, Register base, UnwindRule *rule)
{
	if (frame->registers[base].kind != VALUE_STACK)
		return false;
	rule->base = base;
	rule->offset = -frame->registers[base].number;
	return true;
}

static bool use_saved_base(const Frame *frame, Register base, UnwindRule *rule)
{
	Value slot = frame->slots[SLOT_FRAME_BASE];

	if (!slot.kind || frame->registers[base].kind != slot.kind || !fits_rule(frame->saved_base))
		return false;
	rule->base = base;
	rule->indirect = true;
	rule->offset = (int64_t)slot.number - frame->registers[base].number;
	rule->addend = -frame->saved_base;
	return true;
}

static bool find_frame_base(const Frame *frame, UnwindRule *rule)
{
	if (frame_has_pointer(frame) &&
	    (use_register(frame, RBP, rule) || use_saved_base(frame, RBP, rule)))
		return true;
	if (use_register(frame, RSP, rule) || use_saved_base(frame, RSP, rule))
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(BASES); i++) {
		if (use_register(frame, BASES[i], rule))
			return true;
	}
	return false;
}

static bool find_return_address(const Frame *frame, UnwindRule *rule)
{
	if (values_equal(frame->slots[SLOT_RETURN_ADDRESS],
			 frame_at_entry().slots[SLOT_RETURN_ADDRESS]))
		return true;
	for (Register r = 0; r < REGISTER_COUNT; r++) {
		if (frame->registers[r].kind == VALUE_RETURN_ADDRESS)
			rule->return_register = r;
	}
	return rule->return_register != NO_REGISTER;
}

static void find_saved(const Frame *frame, unsigned i, UnwindRule *rule)
{
	Value slot = frame->slots[i], rbp = frame->registers[RBP];
	int64_t from_rbp = (int64_t)slot.number - rbp.number;

	if (slot.kind == VALUE_STACK && fits_rule(slot.number)) {
		rule->saved[i] = slot.number;
	} else if (slot.kind && slot.kind == rbp.kind && fits_rule(from_rbp)) {
		rule->saved[i] = from_rbp;
		rule->saved_from_rbp |= 1 << i;
	} else {
		rule->saved[i] = frame_leaves_unchanged(frame, i) ? SAVED_UNCHANGED : SAVED_LOST;
	}
}

UnwindRule frame_rule(const Frame *frame)
{
	UnwindRule rule = { .kind = UNWIND_FRAME, .return_register = NO_REGISTER };

	if (frame->thread == THREAD_OUTERMOST)
		return (UnwindRule){ .kind = UNWIND_OUTERMOST };
	if (frame->thread == THREAD_CLONING || !find_frame_base(frame, &rule) ||
	    !find_return_address(frame, &rule))
		return (UnwindRule){ .kind = UNWIND_UNKNOWN };
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++)
		find_saved(frame, i, &rule);
	return rule;
}
