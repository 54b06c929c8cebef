/* Coroutines take turns on the thread's own stack, which is copied out and in, as greenlet does.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * scale: 5000
 * expect: ping;take_turn;leaf N
 * expect: pong;take_turn;leaf 2*N
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum { SAVED = 2048 };

volatile long sum;
static void *home[5], *tasks[2][5];
static char *top, saved[2][SAVED];

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void go(void **to) { __builtin_longjmp(to, 1); }
NOINLINE void pause_here(int task) { if (!__builtin_setjmp(tasks[task])) go(home); }
NOINLINE void take_turn(int task) { pause_here(task); leaf(); sum += 2; }
NOINLINE void ping(void) { for (;;) take_turn(0); }
NOINLINE void pong(void) { for (;;) take_turn(1); }

/* Leaves room for the frames of `run` above the part that is copied. */
NOINLINE void begin(int task)
{
	top = __builtin_alloca(SAVED + task / 2);
	if (task)
		pong();
	ping();
}

NOINLINE void run(int task, int is_new)
{
	if (__builtin_setjmp(home)) {
		memcpy(saved[task], top - SAVED, SAVED);
	} else if (is_new) {
		begin(task);
	} else {
		memcpy(top - SAVED, saved[task], SAVED);
		go(tasks[task]);
	}
}

int main(int argc, char **argv)
{
	run(0, 1);
	run(1, 1);
	for (long n = atol(argv[1]); n > 0; n--) {
		run(1, 0);
		run(0, 0);
		run(1, 0);
	}
	printf("%ld\n", sum);
	return 0;
}
