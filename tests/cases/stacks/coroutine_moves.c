/* A coroutine pauses under a tail caller in one thread, and goes on in another.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * scale: 3000
 * expect: task;left;pause_here;leaf 4*N
 * expect: task;right;pause_here;other_leaf 2*N
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;
static ucontext_t home, coroutine;
static char stack[1 << 16];
static sem_t turns[2];
static long n;

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void other_leaf(void) { sum += 5; }
NOINLINE void pause_here(void (*work)(void)) { work(); swapcontext(&coroutine, &home); work(); sum += 2; }
NOINLINE void left(void) { sum += 3; pause_here(leaf); }
NOINLINE void right(void) { sum += 4; pause_here(other_leaf); }

void (*volatile steps[])(void) = { left, right };

static void task(void)
{
	for (volatile long i = 0; i < 3 * n; i++)
		steps[i % 3 == 0]();
	swapcontext(&coroutine, &home);
}

/* Takes every other turn at running the coroutine. */
static void *worker(void *number)
{
	for (long turn = (long)number; turn <= 3 * n; turn += 2) {
		sem_wait(&turns[turn % 2]);
		swapcontext(&home, &coroutine);
		sem_post(&turns[1 - turn % 2]);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	n = atol(argv[1]);
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	makecontext(&coroutine, task, 0);
	sem_init(&turns[0], 0, 1);
	sem_init(&turns[1], 0, 0);
	pthread_create(&thread, NULL, worker, (void *)1);
	worker(0);
	pthread_join(thread, NULL);
	printf("%ld\n", sum);
	return 0;
}
