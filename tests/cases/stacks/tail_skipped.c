/* A function that is not counted is in the stack while its frame is, and not after its tail jump.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * args: --skip 'quiet_*'
 * expect: main;first;quiet_calls;leaf 2*N
 * expect: main;second;leaf N
 * expect: main;leaf N
 * expect: main;quiet_calls;leaf N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void quiet_calls(void) { leaf(); sum += 2; }
NOINLINE void quiet_jumps(void) { sum += 3; leaf(); }
NOINLINE void first(void) { sum += 4; quiet_calls(); }
NOINLINE void second(void) { sum += 5; quiet_jumps(); }

void (*volatile steps[])(void) = { quiet_calls, first, second, quiet_jumps, first };

int main(int argc, char **argv)
{
	volatile long end = 5 * atol(argv[1]);

	for (long i = 0; i < end; i++)
		steps[i % 5]();
	printf("%ld\n", sum);
	return 0;
}
