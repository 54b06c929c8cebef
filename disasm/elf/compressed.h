/* Sections that are stored compressed. */
#pragma once

#include "disasm/elf/elf_file.h"

/* The contents of an SHF_COMPRESSED section. The message of an error is the cause alone. */
GBytes *compressed_unpack(const ElfFile *file, const Section *section, GError **error);

/* The contents of a section that is an xz stream, or NULL. */
GBytes *compressed_unpack_xz(const ElfFile *file, const Section *section);
