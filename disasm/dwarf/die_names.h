/* The names of functions that DWARF describes, spelled as their symbols would be shown. */
#pragma once

#include "disasm/dwarf/units.h"

/* NULL if the function has no name; the caller frees it. */
char *die_function_name(Units *units, Dwarf_Die *die);
