/* A function that is not counted recurs, and its inner frame leaves by a tail jump.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * args: --fold-recursion --skip dispatch
 * expect: main;onward;dispatch;middle N
 * expect: main;onward;dispatch;middle;leaf N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

void dispatch(int is_inner);

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void middle(void) { dispatch(1); sum += 2; }
NOINLINE void onward(void) { sum += 3; dispatch(0); }

__attribute__((noipa)) void dispatch(int is_inner)
{
	if (is_inner)
		return leaf();
	middle();
	sum += 4;
}

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--)
		onward();
	printf("%ld\n", sum);
	return 0;
}
