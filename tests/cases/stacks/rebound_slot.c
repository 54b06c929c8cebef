/* The program changes a slot of its GOT after the calls through it have become hot.
 *
 * build: gcc -O2 -g -DPLUGIN -shared -fPIC $SRC -o $OUT.so && gcc -O2 -g -Wl,-z,norelro $SRC $OUT.so -o $OUT
 * build: gcc -O2 -g -DPLUGIN -shared -fPIC $SRC -o $OUT.so && gcc -O2 -g -Wl,-z,norelro -fno-plt $SRC $OUT.so -o $OUT
 * expect: main;repeat;original N
 * expect: main;repeat;onward;original N
 * expect: main;repeat;hook N
 * expect: main;repeat;onward;hook N
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

long original(void);

#ifdef PLUGIN
long original(void) { return 1; }
#else
extern void *_DYNAMIC[], *data_start;
volatile long sum;

static long hook(void) { return 1000; }
NOINLINE long onward(void) { sum += 2; return original(); }
NOINLINE void repeat(long n) { while (n-- > 0) sum += original() + onward(); }

int main(int argc, char **argv)
{
	repeat(atol(argv[1]));

	void *bound = dlsym(RTLD_DEFAULT, "original");

	for (void **slot = _DYNAMIC; slot != &data_start; slot++)
		*slot = *slot == bound ? hook : *slot;
	repeat(atol(argv[1]));
	printf("%ld\n", sum);
	return 0;
}
#endif
