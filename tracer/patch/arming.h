/* The int3 on each watched entry, which costs no disassembly until it is hit. */
#pragma once

#include "tracer/space/space.h"

/* Arms what is to be watched now, and has not been armed or prepared. */
void arming_arm(Space *space, Mapping *mapping, bool is_just_mapped);
void arming_disarm(Space *space, Mapping *mapping, const Function *function);
/* Puts back the function's first byte, if it was ever armed and that is an int3. */
void arming_take_back(Space *space, const Mapping *mapping, const Function *function);
/* The same for all that have not been ceded. */
void arming_undo(Space *space, Mapping *mapping);

/* The function's first byte in the file. */
uint8_t arming_original_byte(const Mapping *mapping, const Function *function);
