/*
 * calls THREADS DEPTH ROUNDS: in each round, each thread enters every context of a binary tree
 * once, which is 2^(DEPTH + 1) - 1 calls.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static long depth, rounds;

/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): gcc builds it, and must not fold calls. */
__attribute__((noipa)) static long branch(long below)
{
	volatile long entered = 1;

	return below == 0 ? entered : branch(below - 1) + branch(below - 1) + entered;
}

static void *work(void *total)
{
	long entered = 0;

	for (long round = 0; round < rounds; round++)
		entered += branch(depth);
	__atomic_add_fetch((long *)total, entered, __ATOMIC_RELAXED);
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[1024];
	long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0, total = 0;

	if (count < 1 || count > (long)(sizeof threads / sizeof *threads))
		return 2;
	depth = strtol(argv[2], NULL, 10);
	rounds = strtol(argv[3], NULL, 10);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, work, &total) != 0)
			return 1;
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", total);
	return 0;
}
