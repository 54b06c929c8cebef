/* A signal handler makes a tail jump to a function that never returns to the kernel.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * build: musl-gcc -O2 -g -static $SRC -o $OUT
 * scale: 3000
 * expect: main;divide;[signal];handler N
 * expect: main;divide;[signal];handler;escape N
 * expect: main;divide 2*N
 * expect: main;leaf N
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;
static sigjmp_buf home;

NOINLINE void leaf(void) { sum += 1; }
__attribute__((noipa)) void escape(int number) { if (number) siglongjmp(home, 1); }
NOINLINE void handler(int number) { sum += 2; escape(number); }
NOINLINE void divide(long by) { sum += sum / by; sum %= 1000; }

int main(int argc, char **argv)
{
	signal(SIGFPE, handler);
	for (volatile long n = atol(argv[1]); n > 0; n--) {
		if (sigsetjmp(home, 1) == 0)
			divide(argc - 2);
		leaf();
		divide(argc);
	}
	printf("%ld\n", sum);
	return 0;
}
