/* Frames are far larger than a page, and calls go back and forth at every depth of the stack.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * scale: 5000
 * expect: main;huge;onward;leaf N
 * expect: main;sliding;huge;onward;leaf N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

NOINLINE void leaf(volatile char *byte) { *byte = 1; sum += 1; }
NOINLINE void onward(char *byte) { sum += 2; leaf(byte); }
NOINLINE void huge(void) { char bytes[300000]; onward(bytes); sum += 3; }
NOINLINE void sliding(long size) { *(volatile char *)__builtin_alloca(size) = 0; huge(); sum += 4; }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--) {
		huge();
		sliding(1 + n * 1009 % 4000000);
	}
	printf("%ld\n", sum);
	return 0;
}
