#include "store/base/strings.h"

#include "store/base/text.h"

void strings_init(Strings *strings)
{
	strings->storage = g_string_chunk_new(1 << 16);
	strings->ids = g_hash_table_new(g_str_hash, g_str_equal);
	strings->texts = g_ptr_array_new();
	g_ptr_array_add(strings->texts, NULL);
}

void strings_deinit(Strings *strings)
{
	g_string_chunk_free(strings->storage);
	g_hash_table_unref(strings->ids);
	g_ptr_array_unref(strings->texts);
}

uint32_t strings_add(Strings *strings, const char *text)
{
	if (!text)
		return 0;
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(strings->ids, text));
	if (id)
		return id;
	if (!g_utf8_validate(text, -1, NULL)) {
		g_autofree char *valid = text_valid(text);
		return strings_add(strings, valid);
	}
	char *copy = g_string_chunk_insert(strings->storage, text);
	id = strings->texts->len;
	g_ptr_array_add(strings->texts, copy);
	g_hash_table_insert(strings->ids, copy, GUINT_TO_POINTER(id));
	return id;
}
