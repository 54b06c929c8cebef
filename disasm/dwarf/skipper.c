#include "disasm/dwarf/skipper.h"

#include <string.h>

enum {
	VARIABLE_SIZE = UINT8_MAX + 1,
};

void skipper_init(Skipper *skipper, Dwarf_Die *unit)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(unit->cu);
	Dwarf_Off start = dwarf_dieoffset(unit) - dwarf_cuoffset(unit), end;
	Dwarf_Die last;

	*skipper = (Skipper){ .unit = (uint8_t *)unit->addr - dwarf_cuoffset(unit) };
	/* A type unit may lie in another section, to which these offsets do not apply. */
	if (dwarf_tag(unit) != DW_TAG_compile_unit ||
	    dwarf_nextcu(dwarf, start, &end, NULL, NULL, NULL, &skipper->offset_size) != 0)
		return;
	/* A corrupt length may reach past the section. */
	if (end - start <= UINT32_MAX &&
	    dwarf_die_addr_die(dwarf, skipper->unit + (end - start - 1), &last) &&
	    last.cu == unit->cu)
		skipper->unit_size = end - start;
}

static size_t size_of_form(const Skipper *skipper, unsigned form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_strx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_strx2:
		return 2;
	case DW_FORM_data4:
	case DW_FORM_ref4:
		return 4;
	case DW_FORM_strp:
	case DW_FORM_sec_offset:
		return skipper->offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

void skipper_learn(Skipper *skipper, Dwarf_Die *die)
{
	uint8_t code = *(uint8_t *)die->addr;
	unsigned name = 0, form = 0;
	size_t size = sizeof code;

	if (code >= SKIPPER_CODES || skipper->codes[code].is_known)
		return;
	skipper->codes[code].is_known = true;

	bool has_children = dwarf_haschildren(die);

	for (size_t i = 0; size < VARIABLE_SIZE; i++) {
		unsigned next_name, next_form;

		if (dwarf_getabbrevattr(die->abbrev, i, &next_name, &next_form, NULL) != 0)
			break;
		name = next_name;
		form = next_form;
		size += size_of_form(skipper, form);
	}
	skipper->codes[code].ends_in_sibling = name == DW_AT_sibling && form == DW_FORM_ref4;
	if (size < VARIABLE_SIZE && (!has_children || skipper->codes[code].ends_in_sibling))
		skipper->codes[code].size = size;
}

/* The offset in the unit of the DIE's sibling, or 0 if that is for libdw to find. */
static size_t find_sibling(const Skipper *skipper, size_t offset)
{
	uint8_t code = skipper->unit[offset];

	if (code >= SKIPPER_CODES || skipper->codes[code].size == 0)
		return 0;

	size_t end = offset + skipper->codes[code].size;
	uint32_t sibling = end;

	if (end < skipper->unit_size && skipper->codes[code].ends_in_sibling)
		memcpy(&sibling, skipper->unit + end - sizeof sibling, sizeof sibling);
	return sibling >= end && sibling < skipper->unit_size ? sibling : 0;
}

bool skipper_advance(const Skipper *skipper, Dwarf_Die *die)
{
	size_t offset = (uint8_t *)die->addr - skipper->unit;

	while ((offset = find_sibling(skipper, offset)))
		*die = (Dwarf_Die){ .addr = skipper->unit + offset, .cu = die->cu };
	return *(uint8_t *)die->addr != 0;
}
