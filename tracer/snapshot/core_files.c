#include "tracer/snapshot/core_files.h"

#include "disasm/elf/elf_file.h"
#include "tracer/failure.h"

static bool have_same_layout(const ElfFile *a, const ElfFile *b)
{
	return a->segments->len > 0 && a->program_headers->len == b->program_headers->len &&
	       memcmp(a->program_headers->data, b->program_headers->data,
		      a->program_headers->len * sizeof(Elf64_Phdr)) == 0;
}

/* Of the first segment, stripping changes only the ELF header. */
static bool have_same_start(const ElfFile *a, const ElfFile *b)
{
	size_t size = MIN(MIN(a->size, b->size), g_array_index(a->segments, Segment, 0).size);
	size_t header = MIN(size, sizeof(Elf64_Ehdr));

	return memcmp(a->image + header, b->image + header, size - header) == 0;
}

static bool is_same_file(const uint8_t *first_page, const char *path)
{
	g_autoptr(ElfFile) file = elf_file_open_path(path);
	g_autoptr(ElfFile) dumped = elf_file_open_image(first_page, PAGE_BYTES, NULL);

	if (!file || !dumped || !have_same_layout(dumped, file))
		return false;
	return dumped->build_id ? g_strcmp0(dumped->build_id, file->build_id) == 0
				: have_same_start(dumped, file);
}

void core_files_check(Space *space, GError **damage)
{
	g_autoptr(GHashTable) same = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) changed = g_hash_table_new(g_str_hash, g_str_equal);
	GArray *areas = space->fixed_areas;

	/* A core holds each module's first page. */
	for (guint i = 0; i < areas->len; i++) {
		const Area *area = &g_array_index(areas, Area, i);
		uint8_t page[PAGE_BYTES];

		if (area->inode == 0 || area->offset != 0 ||
		    !memory_read(&space->memory, area->low, page, sizeof page) ||
		    memcmp(page, ELFMAG, SELFMAG) != 0)
			continue;
		if (is_same_file(page, area->path)) {
			g_hash_table_add(same, area->path);
			continue;
		}
		g_hash_table_add(changed, area->path);
		fail(damage,
		     "%s has changed or gone since the core was made, so stacks end there; "
		     "put back the file that ran",
		     area->path);
	}
	for (guint i = 0; i < areas->len; i++) {
		Area *area = &g_array_index(areas, Area, i);

		if (area->inode != 0)
			area->executable &= g_hash_table_contains(same, area->path) &&
					    !g_hash_table_contains(changed, area->path);
	}
}
