/* A wrapper is nothing but a jump of two bytes, and no padding follows it.
 *
 * build: gcc -Os -g $SRC -o $OUT
 * scale: 20000
 * expect: main;outer N
 * expect: main;outer;inner N
 * expect: main;outer;inner;leaf N
 * expect: main;inner;leaf N
 * expect: main;inner N
 */
#include <stdio.h>
#include <stdlib.h>

#define OPAQUE static __attribute__((noipa))

static volatile long sum;

OPAQUE void leaf(void) { sum += 1; }
OPAQUE void inner(void) { leaf(); }
OPAQUE void outer(void) { inner(); }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--) {
		outer();
		inner();
	}
	printf("%ld\n", sum);
	return 0;
}
