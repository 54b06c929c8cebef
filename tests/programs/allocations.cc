// Asks for memory in every way, each from a function of its own and for a size of its own.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <map>
#include <new>
#include <string>

#define REQUEST(name, expression)                                                                  \
	extern "C" __attribute__((noinline)) void name()                                           \
	{                                                                                          \
		kept = (expression);                                                               \
	}

struct alignas(64) Aligned {
	char bytes[192];
};

static void *volatile kept;
static void *volatile nothing;
static const char *volatile word = "twelve bytes";
static void *out;

REQUEST(by_malloc, malloc(10))
REQUEST(by_calloc, calloc(3, 7))
REQUEST(by_realloc, realloc(nothing, 30))
REQUEST(by_growing, realloc(kept, 5000))
REQUEST(by_reallocarray, reallocarray(nothing, 5, 9))
REQUEST(by_aligned_alloc, aligned_alloc(64, 128))
REQUEST(by_memalign, memalign(32, 50))
REQUEST(by_posix_memalign, posix_memalign(&out, 64, 70) ? nullptr : out)
REQUEST(by_valloc, valloc(80))
REQUEST(by_strdup, strdup(word))
REQUEST(by_new, new long)
REQUEST(by_new_array, new char[90])
REQUEST(by_new_nothrow, new (std::nothrow) char[110])
REQUEST(by_new_aligned, new Aligned)
REQUEST(by_new_aligned_nothrow, new (std::nothrow) Aligned[2])

int main(int, char **argv)
{
	std::map<int, std::string> texts;

	for (int n = atoi(argv[1]); n > 0; n--) {
		by_malloc();
		by_calloc();
		by_realloc();
		by_growing();
		by_reallocarray();
		by_aligned_alloc();
		by_memalign();
		by_posix_memalign();
		by_valloc();
		by_strdup();
		by_new();
		by_new_array();
		by_new_nothrow();
		by_new_aligned();
		by_new_aligned_nothrow();
		texts[n % 50] += word;
	}
	std::printf("%zu\n", texts[1].size());
	return 0;
}
