/* A hot call through a pointer reaches a leaf directly, though it once did so by a tail jump.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;run;leaf;[signal];on_trap 1
 */
#include <signal.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noipa))

volatile long sum;

static void on_trap(int number) { sum += number; }
NOINLINE void leaf(long trips) { sum += 1; if (trips) asm volatile("int3"); }
NOINLINE void detour(long trips) { sum += 2; leaf(trips); }

void (*pointer)(long);

NOINLINE void run(long n, long trips) { while (n-- > 0) pointer(trips); }

int main(int argc, char **argv)
{
	signal(SIGTRAP, on_trap);
	for (volatile int round = 0; round < 3; round++) {
		pointer = round == 1 ? detour : leaf;
		run(round == 0 ? atol(argv[1]) : 1, round == 2);
	}
	return 0;
}
