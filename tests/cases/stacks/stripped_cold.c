/* With no symbol for it, a cold part is still part of its function, whether that has a frame or not.
 *
 * build: gcc -O2 -rdynamic -s $SRC -o $OUT
 * expect: main;framed 2*N
 * expect: main;framed;rare N
 * expect: main;frameless 2*N
 * expect: main;frameless;rare N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

NOINLINE __attribute__((cold)) void rare(void) { sum += 1; }
NOINLINE void common(void) { sum += 2; }

NOINLINE void framed(int odd)
{
	common();
	if (odd) {
		rare();
		sum *= 3;
	}
	common();
	sum += 4;
}

NOINLINE void frameless(int odd)
{
	sum += 5;
	if (odd) {
		sum *= 7;
		rare();
	}
}

int main(int argc, char **argv)
{
	for (long i = 2 * atol(argv[1]); i > 0; i--) {
		framed(i % 2);
		frameless(i % 2);
	}
	printf("%ld\n", sum);
	return 0;
}
