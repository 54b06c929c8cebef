#include "disasm/dwarf/dwarf_file.h"

enum {
	COMPRESSED_WITH_ZSTD = 2,
	WORTH_A_THREAD = 1 << 20,
};

/* NAME for .debug_NAME and for the older compressed .zdebug_NAME, else NULL. */
static const char *debug_section_name(const char *name)
{
	if (g_str_has_prefix(name, ".debug_"))
		return name + strlen(".debug_");
	return g_str_has_prefix(name, ".zdebug_") ? name + strlen(".zdebug_") : NULL;
}

static bool is_needed(const char *name, DwarfUse use)
{
	static const char *const for_source[] = {
		"info", "types",       "abbrev", "line",     "line_str", "str",
		"addr", "str_offsets", "ranges", "rnglists", NULL,
	};

	return use == DWARF_FOR_FRAMES ? strcmp(name, "frame") == 0
				       : g_strv_contains(for_source, name);
}

bool dwarf_file_has(const ElfFile *file, DwarfUse use)
{
	const Section *section;

	for (size_t i = 0; file && (section = elf_file_section_by_index(file, i)); i++)
		if (section->header.sh_type != SHT_NOBITS &&
		    g_strcmp0(debug_section_name(section->name),
			      use == DWARF_FOR_FRAMES ? "frame" : "info") == 0)
			return true;
	return false;
}

static void inflate_section(Elf_Scn *section, const char *name, GError **error)
{
	GElf_Chdr header;

	if (!gelf_getchdr(section, &header))
		header.ch_type = 0;
	if (elf_compress(section, 0, 0) >= 0)
		return;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s is %s", name,
		    header.ch_type == COMPRESSED_WITH_ZSTD
			    ? "compressed with zstd, which needs elfutils 0.189 or later"
			    : "corrupt");
}

/* The sections of a file, but for .debug_info or that alone. */
typedef struct {
	Elf *elf;
	const ElfFile *file;
	DwarfUse use;
	bool is_info;
	GError *error;
} Inflation;

static void *inflate_sections(void *data)
{
	Inflation *job = data;
	const Section *section;

	for (size_t i = 0; !job->error && (section = elf_file_section_by_index(job->file, i));
	     i++) {
		const char *name = debug_section_name(section->name);

		if (name && is_needed(name, job->use) &&
		    section->header.sh_flags & SHF_COMPRESSED &&
		    g_str_equal(name, "info") == job->is_info)
			inflate_section(elf_getscn(job->elf, i), section->name, &job->error);
	}
	return NULL;
}

/* libdw inflates every section that it knows, but passes over one that has no bits. */
static bool prepare_sections(Elf *elf, const ElfFile *file, DwarfUse use, GError **error)
{
	Inflation info = { elf, file, use, true, NULL }, rest = { elf, file, use, false, NULL };
	uint64_t compressed_size = 0;
	const Section *section;

	for (size_t i = 0; (section = elf_file_section_by_index(file, i)); i++) {
		const char *name = debug_section_name(section->name);
		GElf_Shdr header;

		/* This also loads the headers, after which each section can be inflated on its own.
		 */
		if (!name || !gelf_getshdr(elf_getscn(elf, i), &header))
			continue;
		if (!is_needed(name, use)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(elf_getscn(elf, i), &header);
		} else if (header.sh_flags & SHF_COMPRESSED) {
			compressed_size += header.sh_size;
		}
	}

	GThread *other = compressed_size > WORTH_A_THREAD
				 ? g_thread_try_new("inflate", inflate_sections, &rest, NULL)
				 : NULL;

	inflate_sections(&info);
	if (other)
		g_thread_join(other);
	else
		inflate_sections(&rest);
	if (info.error)
		g_clear_error(&rest.error);
	if (!info.error && !rest.error)
		return true;
	g_propagate_error(error, info.error ? info.error : rest.error);
	return false;
}

/* libdw hands out strings without looking for their ends. */
static bool has_whole_strings(Dwarf *dwarf, const char *name)
{
	Reader strings = dwarf_file_section(dwarf, name);

	return !reader_left(&strings) || strings.end[-1] == '\0';
}

Dwarf *dwarf_file_open(const ElfFile *file, DwarfUse use, GError **error)
{
	Elf *elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);

	if (!prepare_sections(elf, file, use, error)) {
		elf_end(elf);
		return NULL;
	}

	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	if (dwarf && has_whole_strings(dwarf, "str") && has_whole_strings(dwarf, "line_str"))
		return dwarf;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "the DWARF is corrupt: %s",
		    dwarf ? "a string has no end" : dwarf_errmsg(-1));
	dwarf_end(dwarf);
	elf_end(elf);
	return NULL;
}

void dwarf_file_close(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);

	dwarf_end(dwarf);
	elf_end(elf);
}

Reader dwarf_file_section(Dwarf *dwarf, const char *name)
{
	Elf *elf = dwarf_getelf(dwarf);
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return (Reader){ .failed = true };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		Elf_Data *data;

		if (gelf_getshdr(section, &header) &&
		    g_strcmp0(debug_section_name(elf_strptr(elf, names, header.sh_name) ?: ""),
			      name) == 0 &&
		    (data = elf_getdata(section, NULL)))
			return reader_at(data->d_buf, data->d_size, 0);
	}
	return (Reader){ .failed = true };
}
