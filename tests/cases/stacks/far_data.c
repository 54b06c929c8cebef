/* Gigabytes of data lie after the code, which leaves little room within reach of a jump.
 *
 * build: gcc -O2 -g -mcmodel=medium -fno-pie -no-pie $SRC -o $OUT
 * build: gcc -O2 -g -mcmodel=medium $SRC -o $OUT
 * expect: main;step;leaf N
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

char vast[3L << 30];
volatile long sum;

NOINLINE void leaf(void) { sum += vast[sum & 1] + 1; }
NOINLINE void step(void) { leaf(); sum += 2; }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--)
		step();
	printf("%ld %d\n", sum, sbrk(1 << 30) != (void *)-1);
	return 0;
}
