/* A coroutine goes on in another thread, and comes back to its first thread or to a forked child.
 *
 * build: gcc -O2 -g -pthread $SRC -o $OUT
 * build: gcc -O2 -g -pthread -DFORKS=1 $SRC -o $OUT
 * expect: task;second;pause_here;leaf N
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noipa))

#ifdef FORKS
#define STORAGE static
#else
#define STORAGE
#define FORKS 0
#endif

static ucontext_t home, coroutine;
static volatile long sum, rounds;

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void pause_here(long n) { swapcontext(&coroutine, &home); while (n-- > 0) leaf(); }
NOINLINE void first(void) { pause_here(0); sum += 2; }
NOINLINE void second(void) { pause_here(rounds); sum += 3; }
static void task(void) { first(); second(); sum += 4; }
static void *resume(void *unused) { swapcontext(&home, &coroutine); return NULL; }

int main(int argc, char **argv)
{
	STORAGE char stack[1 << 16];
	pthread_t thread;

	rounds = atol(argv[1]);
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	coroutine.uc_link = &home;
	makecontext(&coroutine, task, 0);
	resume(NULL);
	pthread_create(&thread, NULL, resume, NULL);
	pthread_join(thread, NULL);
	if (!FORKS || fork() == 0)
		resume(NULL);
	wait(NULL);
	return 0;
}
