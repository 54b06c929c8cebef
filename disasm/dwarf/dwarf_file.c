#include "disasm/dwarf/dwarf_file.h"

#include "disasm/elf/compressed.h"

enum {
	/* For less, a second thread only takes the core from other work. */
	WORTH_A_THREAD = 8 << 20,
};

typedef struct {
	const Section *section;
	GBytes *contents;
	GError *error;
} Unpacked;

/* Unpacking that two threads may share. */
typedef struct {
	DwarfFile *dwarf;
	int next; /* atomic */
} Work;

/* NAME for .debug_NAME and for the older compressed .zdebug_NAME, else NULL. */
static const char *debug_section_name(const char *name)
{
	if (g_str_has_prefix(name, ".debug_"))
		return name + strlen(".debug_");
	return g_str_has_prefix(name, ".zdebug_") ? name + strlen(".zdebug_") : NULL;
}

static const Section *find_debug_section(const ElfFile *file, const char *name)
{
	const Section *section;

	for (size_t i = 0; (section = elf_file_section_by_index(file, i)); i++)
		if (section->header.sh_type != SHT_NOBITS &&
		    g_strcmp0(debug_section_name(section->name), name) == 0)
			break;
	return section;
}

static bool is_needed(const char *name, DwarfUse use)
{
	static const char *const for_source[] = {
		"info", "types",       "abbrev", "line",     "line_str", "str",
		"addr", "str_offsets", "ranges", "rnglists", "aranges",	 NULL,
	};

	return use == DWARF_FOR_FRAMES ? strcmp(name, "frame") == 0
				       : g_strv_contains(for_source, name);
}

bool dwarf_file_has(const ElfFile *file, DwarfUse use)
{
	return file && find_debug_section(file, use == DWARF_FOR_FRAMES ? "frame" : "info");
}

static Elf_Scn *handle_of(const DwarfFile *dwarf, const Section *section)
{
	return elf_getscn(dwarf->elf, section - elf_file_section_by_index(dwarf->file, 0));
}

static void unpacked_clear(void *data)
{
	Unpacked *unpacked = data;

	g_bytes_unref(unpacked->contents);
	g_clear_error(&unpacked->error);
}

/* libdw would unpack every section that it knows, but passes over one that has no bits. */
static void choose_sections(DwarfFile *dwarf, DwarfUse use)
{
	const Section *section;

	for (size_t i = 0; (section = elf_file_section_by_index(dwarf->file, i)); i++) {
		const char *name = debug_section_name(section->name);
		GElf_Shdr header = section->header;

		if (!name)
			continue;
		if (!is_needed(name, use))
			header.sh_type = SHT_NOBITS;
		if (header.sh_type != SHT_NOBITS && header.sh_flags & SHF_COMPRESSED)
			g_array_append_val(dwarf->unpacked, ((Unpacked){ .section = section }));
		header.sh_flags &= ~SHF_COMPRESSED;
		gelf_update_shdr(handle_of(dwarf, section), &header);
	}
}

static void *unpack_sections(void *data)
{
	Work *work = data;
	GArray *all = work->dwarf->unpacked;

	for (guint i; (i = g_atomic_int_add(&work->next, 1)) < all->len;) {
		Unpacked *one = &g_array_index(all, Unpacked, i);

		one->contents = compressed_unpack(work->dwarf->file, one->section, &one->error);
	}
	return NULL;
}

static void unpack_in_parallel(DwarfFile *dwarf)
{
	Work work = { dwarf, 0 };
	uint64_t size = 0;

	for (size_t i = 0; i < dwarf->unpacked->len; i++)
		size += g_array_index(dwarf->unpacked, Unpacked, i).section->header.sh_size;

	GThread *other = size > WORTH_A_THREAD && dwarf->unpacked->len > 1
				 ? g_thread_try_new("unpack", unpack_sections, &work, NULL)
				 : NULL;

	unpack_sections(&work);
	if (other)
		g_thread_join(other);
}

/* libdw takes one view of a section or the other, depending on its release. */
static void replace_contents(Elf_Scn *section, GBytes *contents)
{
	Elf_Data *views[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };

	for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
		if (views[i])
			views[i]->d_buf = (void *)g_bytes_get_data(contents, &views[i]->d_size);
}

static bool prepare_sections(DwarfFile *dwarf, DwarfUse use, GError **error)
{
	choose_sections(dwarf, use);
	unpack_in_parallel(dwarf);
	for (size_t i = 0; i < dwarf->unpacked->len; i++) {
		Unpacked *one = &g_array_index(dwarf->unpacked, Unpacked, i);

		if (one->error) {
			g_propagate_error(error, g_steal_pointer(&one->error));
			return false;
		}
		replace_contents(handle_of(dwarf, one->section), one->contents);
	}
	return true;
}

/* libdw hands out strings without looking for their ends. */
static bool has_whole_strings(const DwarfFile *dwarf, const char *name)
{
	Reader strings = dwarf_file_section(dwarf, name);

	return !reader_left(&strings) || strings.end[-1] == '\0';
}

static bool check_unchanged(const ElfFile *file, GError **error)
{
	if (!elf_file_has_changed(file))
		return true;
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "the file was overwritten before they were read");
	return false;
}

static bool check_sound(const DwarfFile *dwarf, GError **error)
{
	if (dwarf->dwarf && has_whole_strings(dwarf, "str") && has_whole_strings(dwarf, "line_str"))
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "the DWARF is corrupt: %s",
		    dwarf->dwarf ? "a string has no end" : dwarf_errmsg(-1));
	return false;
}

DwarfFile *dwarf_file_open(const ElfFile *file, DwarfUse use, GError **error)
{
	g_autoptr(DwarfFile) dwarf = g_new0(DwarfFile, 1);

	dwarf->file = file;
	dwarf->elf = elf_file_new_handle(file);
	dwarf->unpacked = g_array_new(FALSE, FALSE, sizeof(Unpacked));
	g_array_set_clear_func(dwarf->unpacked, unpacked_clear);
	if (!check_unchanged(file, error) || !prepare_sections(dwarf, use, error))
		return NULL;
	dwarf->dwarf = dwarf_begin_elf(dwarf->elf, DWARF_C_READ, NULL);
	if (!check_unchanged(file, error) || !check_sound(dwarf, error))
		return NULL;
	return g_steal_pointer(&dwarf);
}

void dwarf_file_free(DwarfFile *dwarf)
{
	if (!dwarf)
		return;
	dwarf_end(dwarf->dwarf);
	elf_end(dwarf->elf);
	g_array_unref(dwarf->unpacked);
	g_free(dwarf);
}

Reader dwarf_file_section(const DwarfFile *dwarf, const char *name)
{
	const Section *section = find_debug_section(dwarf->file, name);
	const Elf_Data *data = section ? elf_getdata(handle_of(dwarf, section), NULL) : NULL;

	return data ? reader_at(data->d_buf, data->d_size, 0) : (Reader){ .failed = true };
}
