/*
 * Restartable sequences (rseq). The kernel guards them by their addresses, so none of their
 * instructions may run anywhere else.
 */
#pragma once

#include "disasm/elf/elf_file.h"

/* The code of each sequence, and its handler's signature and first byte. The caller frees it. */
GArray *sequences_list(const ElfFile *file);

/* Whether any of that code lies from `start` up to `end`. */
bool sequences_overlap(const GArray *sequences, uint64_t start, uint64_t end);
