/* Functions run from the loader before main, and from exit after it.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * build: gcc -O2 -g -static $SRC -o $OUT
 * build: musl-gcc -O2 -g $SRC -o $OUT
 * expect: constructor;repeat;leaf 2000
 * expect: farewell;repeat;leaf 2000
 * expect: destructor;repeat;leaf 2000
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void repeat(void) { for (int i = 0; i < 2000; i++) leaf(); }
__attribute__((constructor)) static void constructor(void) { repeat(); }
__attribute__((destructor)) static void destructor(void) { repeat(); printf("%ld\n", sum); }
static void farewell(void) { repeat(); }

int main(void)
{
	return atexit(farewell);
}
