/* Where in a file there is code. */
#pragma once

#include "disasm/elf/elf_file.h"

/* A section of code, or a segment if there are no section headers. */
typedef struct {
	uint64_t address, end;
	bool is_plt;
} Region;

/* Returns the Regions by address. All their bytes are in the file. */
GArray *regions_list(const ElfFile *file);
