/* libdw's view of an ElfFile, with handles of its own, for any one thread. */
#pragma once

#include <elfutils/libdw.h>

#include "disasm/elf/elf_file.h"

typedef enum {
	DWARF_FOR_FRAMES, /* .debug_frame */
	DWARF_FOR_SOURCE, /* units and lines */
} DwarfUse;

typedef struct {
	Dwarf *dwarf;
	Elf *elf;
	const ElfFile *file;
	GArray *unpacked; /* the sections that were compressed */
} DwarfFile;

/* Whether `file`, which may be NULL, has DWARF for that use. */
bool dwarf_file_has(const ElfFile *file, DwarfUse use);

/* Unpacks only the sections for that use. The message of an error is the cause alone. */
DwarfFile *dwarf_file_open(const ElfFile *file, DwarfUse use, GError **error);
void dwarf_file_free(DwarfFile *dwarf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DwarfFile, dwarf_file_free)

/* The unpacked bytes of .debug_NAME, or a failed Reader. */
Reader dwarf_file_section(const DwarfFile *dwarf, const char *name);
