/* What is known of the registers and the stack at one instruction, relative to the function's
 * entry. */
#pragma once

#include "disasm/unwind_rule.h"
#include "disasm/x86/meaning.h"

enum {
	ENTRY_DEPTH = sizeof(uint64_t),
	CALL_ALIGNMENT = 16,
};

typedef enum {
	VALUE_UNKNOWN,
	VALUE_CONSTANT,
	VALUE_CALLERS, /* what the caller had in register `number` */
	VALUE_RETURN_ADDRESS,
	VALUE_STACK,   /* the frame base + `number` */
	VALUE_ALIGNED, /* the stack pointer as it was when it had been realigned + `number` */
} ValueKind;

typedef struct {
	ValueKind kind;
	int32_t number;
} Value;

/* The words on the stack that matter. The first are those of CALLEE_SAVED. */
enum {
	SLOT_RBP = 0,
	SLOT_RETURN_ADDRESS = CALLEE_SAVED_COUNT,
	SLOT_FRAME_BASE, /* a realigned frame keeps the way back here */
	SLOT_COUNT,
};

typedef enum {
	THREAD_CALLED,	  /* the frame has a caller */
	THREAD_CLONING,	  /* after clone: the parent, or a child on another stack */
	THREAD_OUTERMOST, /* a process or thread started here */
} ThreadState;

typedef struct {
	Value registers[REGISTER_COUNT];
	Value slots[SLOT_COUNT]; /* the address of each */
	int32_t saved_base;	 /* SLOT_FRAME_BASE holds the frame base + this */
	ThreadState thread;
} Frame;

static inline bool values_equal(Value a, Value b)
{
	return a.kind == b.kind && a.number == b.number;
}

static inline bool value_is_address(Value value)
{
	return value.kind == VALUE_STACK || value.kind == VALUE_ALIGNED;
}

/* Whether CALLEE_SAVED[i] holds the caller's value. */
static inline bool frame_leaves_unchanged(const Frame *frame, unsigned i)
{
	return values_equal(frame->registers[CALLEE_SAVED[i]],
			    (Value){ VALUE_CALLERS, CALLEE_SAVED[i] });
}

/* Whether rbp points at the caller's rbp. */
static inline bool frame_has_pointer(const Frame *frame)
{
	return value_is_address(frame->registers[RBP]) &&
	       values_equal(frame->registers[RBP], frame->slots[SLOT_RBP]);
}

Frame frame_at_entry(void);

/* Turns the frame before an instruction into the one after it. Calls return. */
void frame_step(Frame *frame, const Instruction *instruction, const Meaning *meaning);

/* Adds what follows from a conditional branch being `taken` or not, after `comparison`. */
void frame_branch(Frame *frame, const Meaning *comparison, const Meaning *branch, bool taken);

/* Forgets what the body of a function is free to change. */
void frame_keep_layout(Frame *frame);

/* Whether compiled code could reach one instruction with both. */
bool frames_agree(const Frame *a, const Frame *b);

/* Keeps what holds in both. Returns whether `frame` changed. */
bool frame_merge(Frame *frame, const Frame *other);

/* The bytes from the stack pointer up to the frame base, or -1 if that is not known. */
int64_t frame_depth(const Frame *frame);

/* How many callee-saved registers are on the stack. */
unsigned frame_saves(const Frame *frame);

UnwindRule frame_rule(const Frame *frame);
