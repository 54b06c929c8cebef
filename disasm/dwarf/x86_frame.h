/* From one row of x86-64 CFI to an UnwindRule. */
#pragma once

#include <elfutils/libdw.h>

#include "disasm/unwind_rule.h"

/* UNWIND_UNKNOWN if no rule can say what the row for the instruction at `address` does. */
UnwindRule x86_frame_rule(Dwarf_Frame *frame, uint64_t address);
