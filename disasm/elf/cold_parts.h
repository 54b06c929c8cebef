/* Finds the function that each cold part was split from. */
#pragma once

#include "disasm/elf/functions.h"

/* Gives cold parts their owners. One with no name and no frame has passed for an entry until now.
 */
void cold_parts_link(FunctionTable *table, const ElfFile *file, const GArray *fdes);
