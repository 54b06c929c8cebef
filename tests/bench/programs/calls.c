/* calls THREADS CONTEXTS ROUNDS: in each round, each thread enters each of so many contexts. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static long contexts, rounds;

/* A binary tree of `size` calls. The volatile keeps the compiler from making a loop of it. */
__attribute__((noinline)) static long branch(long size)
{
	volatile long entered = 1;

	if (size > 1)
		entered += branch(size / 2);
	if (size > 2)
		entered += branch((size - 1) / 2);
	return entered;
}

static void *work(void *total)
{
	long entered = 0;

	for (long round = 0; round < rounds; round++)
		entered += branch(contexts);
	__atomic_add_fetch((long *)total, entered, __ATOMIC_RELAXED);
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[1024];
	long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0, total = 0;

	if (count < 1 || count > (long)(sizeof threads / sizeof *threads))
		return 2;
	contexts = strtol(argv[2], NULL, 10);
	rounds = strtol(argv[3], NULL, 10);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, work, &total) != 0)
			return 1;
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", total);
	return 0;
}
