/* Coroutines share one stack, which is copied out and in at each switch, as greenlet and libco do.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * scale: 5000
 * expect: ping;take_turn;leaf N
 * expect: pong;take_turn;leaf 2*N
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;
static ucontext_t home, tasks[2];
static char stack[1 << 14], saved[2][sizeof stack];

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void take_turn(int task) { swapcontext(&tasks[task], &home); leaf(); sum += 2; }
static void ping(void) { for (;;) take_turn(0); }
static void pong(void) { for (;;) take_turn(1); }

static void run(int task)
{
	swapcontext(&home, &tasks[task]);
	memcpy(saved[task], stack, sizeof stack);
}

static void resume(int task)
{
	memcpy(stack, saved[task], sizeof stack);
	run(task);
}

int main(int argc, char **argv)
{
	for (int task = 0; task < 2; task++) {
		getcontext(&tasks[task]);
		tasks[task].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
		makecontext(&tasks[task], task ? pong : ping, 0);
		run(task);
	}
	for (long n = atol(argv[1]); n > 0; n--) {
		resume(1);
		resume(0);
		resume(1);
	}
	printf("%ld\n", sum);
	return 0;
}
