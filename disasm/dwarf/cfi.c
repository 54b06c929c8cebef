#include "disasm/dwarf/cfi.h"

#include <stdlib.h>

#include "disasm/by_address.h"
#include "disasm/dwarf/dwarf_file.h"
#include "disasm/dwarf/fde.h"
#include "disasm/dwarf/x86_frame.h"

struct Cfi {
	const ElfFile *file;
	const ElfFile *debug_frame_file; /* or NULL */
	Dwarf_CFI *eh_frame;
	DwarfFile *debug_frame;
	bool tried_debug_frame;
};

Cfi *cfi_new(const ElfFile *file, const ElfFile *debug_file)
{
	Cfi *cfi = g_new0(Cfi, 1);

	cfi->file = file;
	cfi->eh_frame = dwarf_getcfi_elf(file->elf);
	if (dwarf_file_has(file, DWARF_FOR_FRAMES))
		cfi->debug_frame_file = file;
	else if (dwarf_file_has(debug_file, DWARF_FOR_FRAMES))
		cfi->debug_frame_file = debug_file;
	return cfi;
}

void cfi_free(Cfi *cfi)
{
	if (!cfi)
		return;
	dwarf_file_free(cfi->debug_frame);
	dwarf_cfi_end(cfi->eh_frame);
	g_free(cfi);
}

static DwarfFile *debug_frame(Cfi *cfi)
{
	if (cfi->debug_frame_file && !cfi->tried_debug_frame)
		cfi->debug_frame = dwarf_file_open(cfi->debug_frame_file, DWARF_FOR_FRAMES, NULL);
	cfi->tried_debug_frame = true;
	return cfi->debug_frame;
}

GArray *cfi_list_fdes(Cfi *cfi, bool thorough)
{
	GArray *fdes = fde_list_eh_frame(cfi->file);
	const ElfFile *holder = cfi->debug_frame_file;
	const Section *section = holder ? elf_file_section(holder, ".debug_frame") : NULL;
	bool is_plain = section && !(section->header.sh_flags & SHF_COMPRESSED);

	if ((thorough || is_plain) && debug_frame(cfi))
		fde_list_debug_frame(holder, dwarf_file_section(cfi->debug_frame, "frame"), fdes);
	sort_by_address(fdes);
	return fdes;
}

UnwindRule cfi_rule(Cfi *cfi, uint64_t address)
{
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) != 0 &&
	    (!debug_frame(cfi) ||
	     dwarf_cfi_addrframe(dwarf_getcfi(cfi->debug_frame->dwarf), address, &frame) != 0))
		return (UnwindRule){ .kind = UNWIND_UNKNOWN };

	UnwindRule rule = x86_frame_rule(frame, address);

	free(frame);
	return rule;
}
