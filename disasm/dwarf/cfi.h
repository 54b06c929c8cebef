/* The call frame information of a file: .eh_frame, and .debug_frame where that is silent. */
#pragma once

#include "disasm/elf/elf_file.h"

typedef struct Cfi Cfi;

/* Reads nothing yet. `debug_file` may be NULL; both must outlive it. */
Cfi *cfi_new(const ElfFile *file, const ElfFile *debug_file);
void cfi_free(Cfi *cfi);

/* Returns the Fdes, sorted. A .debug_frame that must be inflated is read only if `thorough`. */
GArray *cfi_list_fdes(Cfi *cfi, bool thorough);

/* The rule in force at the instruction that holds the byte at `address`. */
UnwindRule cfi_rule(Cfi *cfi, uint64_t address);
