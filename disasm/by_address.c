#include "disasm/by_address.h"

#include <string.h>

enum {
	DIGIT_BITS = 9,
	DIGIT_VALUES = 1 << DIGIT_BITS,
};

static uint64_t address_of(const char *elements, size_t size, size_t index)
{
	return *(const uint64_t *)(elements + index * size);
}

static void distribute(char *to, const char *from, size_t count, size_t size, unsigned shift)
{
	uint32_t next[DIGIT_VALUES + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		next[(address_of(from, size, i) >> shift) % DIGIT_VALUES + 1]++;
	for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++) {
		size_t place = next[(address_of(from, size, i) >> shift) % DIGIT_VALUES]++;

		memcpy(to + place * size, from + i * size, size);
	}
}

/* A radix sort: with g_array_sort, sorting is most of the time that a large file takes to open. */
void sort_by_address(GArray *array)
{
	size_t size = g_array_get_element_size(array);
	uint64_t varying_bits = 0;
	gboolean is_sorted = TRUE;

	for (size_t i = 1; i < array->len; i++) {
		uint64_t before = address_of(array->data, size, i - 1);
		uint64_t address = address_of(array->data, size, i);

		varying_bits |= before ^ address;
		is_sorted &= before <= address;
	}
	if (is_sorted)
		return;

	g_autofree char *scratch = g_malloc_n(array->len, size);
	char *from = array->data, *to = scratch;

	for (unsigned shift = 0; shift < 64 && varying_bits >> shift; shift += DIGIT_BITS) {
		char *filled = to;

		distribute(to, from, array->len, size, shift);
		to = from;
		from = filled;
	}
	if (from != array->data)
		memcpy(array->data, from, array->len * size);
}

size_t count_up_to_address(const GArray *array, uint64_t address)
{
	size_t size = g_array_get_element_size((GArray *)array), low = 0, high = array->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (address_of(array->data, size, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *last_up_to_address(const GArray *array, uint64_t address)
{
	size_t count = count_up_to_address(array, address);

	return count ? array->data + (count - 1) * g_array_get_element_size((GArray *)array) : NULL;
}
