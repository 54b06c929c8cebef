/*
 * Steps over the DIEs of one unit that a walk has no use for. libdw takes a lock and decodes the
 * abbreviation anew for each, which makes the walk of a C library half as long again.
 */
#pragma once

#include "disasm/dwarf/die.h"

enum {
	SKIPPER_CODES = 128, /* those of one byte, which compilers give to the commonest */
};

typedef struct {
	uint8_t *unit;
	size_t unit_size;
	uint8_t offset_size;
	struct {
		bool is_known;
		bool ends_in_sibling;
		uint8_t size; /* 0 if it is not to be skipped */
	} codes[SKIPPER_CODES];
} Skipper;

void skipper_init(Skipper *skipper, Dwarf_Die *unit);

/* Tells it that no DIE with the abbreviation of this one is of use, nor are its children. */
void skipper_learn(Skipper *skipper, Dwarf_Die *die);

/* Moves `die` on to the first sibling that may be of use. False at the byte that ends them. */
bool skipper_advance(const Skipper *skipper, Dwarf_Die *die);
