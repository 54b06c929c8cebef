/* A jump through a table of functions looks like a switch, and a switch's cases end in tail jumps.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * build: gcc -O2 -g -fno-pie -no-pie $SRC -o $OUT
 * build: clang -O2 -g -fno-pie -no-pie $SRC -o $OUT
 * build: clang -Os -g $SRC -o $OUT
 * expect: main;by_table;even 3*N
 * expect: main;by_table;odd 2*N
 * expect: main;by_switch;even 2*N
 * expect: main;by_switch;odd 2*N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

NOINLINE void even(int value) { sum += value; }
NOINLINE void odd(int value) { sum -= 2 * value; }

NOINLINE void by_table(unsigned index)
{
	static void (*const table[])(int) = { even, odd, even, odd, even };

	if (index < 5)
		table[index](index);
}

NOINLINE void by_switch(unsigned index)
{
	switch (index) {
	case 0: even(index); break;
	case 1: odd(index); break;
	case 2: even(sum & 1); break;
	case 3: odd(sum & 3); break;
	case 4: sum *= 3; break;
	case 5: sum ^= 5; break;
	}
}

int main(int argc, char **argv)
{
	for (long i = 6 * atol(argv[1]); i > 0; i--) {
		by_table(i % 6);
		by_switch(i % 6);
	}
	printf("%ld\n", sum);
	return 0;
}
