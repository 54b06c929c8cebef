/* A function whose stack is too small is called again, past its entry, on a new one.
 *
 * build: gcc -O2 -g -fsplit-stack -fuse-ld=gold $SRC -o $OUT
 * scale: 20000
 * expect: main;*;large N
 * expect: main;*;large;*;leaf N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

NOINLINE void leaf(volatile char *byte) { *byte = 1; sum += 1; }
NOINLINE void large(void) { char bytes[3000000]; leaf(bytes); sum += 2; }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--)
		large();
	printf("%ld\n", sum);
	return 0;
}
