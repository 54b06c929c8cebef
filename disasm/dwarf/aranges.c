#include "disasm/dwarf/aranges.h"

enum {
	RANGE_SIZE = 16,
};

bool aranges_find_unit(Reader section, uint64_t address, uint64_t *offset)
{
	size_t claims = 0;

	while (reader_left(&section)) {
		const uint8_t *start = section.next;
		uint8_t offset_size;
		Reader set = read_dwarf_unit(&section, &offset_size);

		read_bytes(&set, 2); /* the version */

		uint64_t unit = read_unsigned(&set, offset_size);

		/* Addresses have eight bytes, and segments none. */
		if (read_unsigned(&set, 2) != 8)
			return false;
		read_bytes(&set, (size_t)(start - set.next) % RANGE_SIZE);
		while (reader_left(&set)) {
			uint64_t into = address - read_unsigned(&set, 8);

			if (into < read_unsigned(&set, 8)) {
				*offset = unit;
				claims++;
			}
		}
	}
	return claims == 1;
}
