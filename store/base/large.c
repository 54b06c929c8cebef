#include "store/base/large.h"

#include <stdint.h>
#include <sys/mman.h>

enum {
	PAGE = 4096,
	WORTH_HUGE_PAGES = 8 << 20,
};

void *large_advise(void *array, size_t size)
{
	size_t before = (uintptr_t)array % PAGE;
	if (size >= WORTH_HUGE_PAGES)
		madvise((char *)array - before, before + size, MADV_HUGEPAGE);
	return array;
}
