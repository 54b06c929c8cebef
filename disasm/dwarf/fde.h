/* Lists the frame description entries of a table of CFI. libdw leaves their addresses encoded. */
#pragma once

#include "disasm/elf/elf_file.h"

typedef struct {
	uint64_t address;
	/* The address of the entry before it in the table, which is in the compiler's order. */
	uint64_t previous;
	uint32_t size;
	/* Surely it starts as a called function does. If not, only its program can tell. */
	bool starts_plainly;
	bool shares_cie; /* with the previous one */
} Fde;

/* Returns the Fdes, in the table's order. */
GArray *fde_list_eh_frame(const ElfFile *file);
/* Appends its Fdes. Below the address returned, entries for dropped code overlap them. */
uint64_t fde_list_debug_frame(const ElfFile *file, Reader table, GArray *fdes);
