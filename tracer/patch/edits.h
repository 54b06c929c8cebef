/* Changes to code that other threads may be running, and their undoing. */
#pragma once

#include "tracer/patch/detour.h"

/* Saves the bytes as they are, to be put back when the process is let go. */
void edits_remember(Space *space, Mapping *mapping, uint64_t address, size_t length);

/* Replaces one instruction. No thread can run a mix of the old and the new. */
void edits_replace(Space *space, uint64_t address, const uint8_t *bytes, size_t length);
void edits_retarget(Space *space, Hook hook, uint64_t target);
/* Writes a jump where no thread can be. */
void edits_write_jump(Space *space, uint64_t address, uint64_t target);

/* Makes the detour's instructions lead to its stub, or to its new one. */
void edits_install(const Code *code, Detour *detour);

/* Puts back every byte of the program's. */
void edits_undo_all(Space *space);
