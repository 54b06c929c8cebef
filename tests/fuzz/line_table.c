/* Reads any bytes as a line table, and as the strings that it refers to. */
#include "disasm/dwarf/line_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GStringChunk) paths = g_string_chunk_new(256);
	Reader bytes = reader_at(data, size, 0);
	LineSource source = { bytes, bytes, bytes, 1, paths };
	LineTable *table = line_table_new(&source, 0, "/build");
	const GArray *rows = line_table_rows(table);

	for (size_t i = 0; i < rows->len; i++) {
		uint64_t address = g_array_index(rows, LineRow, i).address;
		const LineRow *row = line_table_row_at(table, address);

		if (row) {
			g_assert_cmpuint(row->address, <=, address);
			line_table_path(table, row->file);
		}
	}
	line_table_free(table);
	return 0;
}
