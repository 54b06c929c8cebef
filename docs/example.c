/* The program that the manual traces. Two callers reach one function, by way of a third. */
#include <stdio.h>
#include <stdlib.h>

#define NOT_INLINED __attribute__((noinline))

static volatile long checksum;

static NOT_INLINED void hash(long key)
{
	if (key % 4 == 0)
		checksum += key;
}

static NOT_INLINED void lookup(long key)
{
	hash(key);
}

static NOT_INLINED void insert(long key)
{
	long *volatile entry = malloc(sizeof *entry);

	lookup(key);
	free(entry);
}

static NOT_INLINED void search(long key)
{
	for (long near = key - 1; near <= key + 1; near++)
		lookup(near);
}

int main(int argc, char **argv)
{
	long keys = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;

	for (long key = 0; key < keys; key++) {
		insert(key);
		search(key);
	}
	printf("%ld\n", checksum);
	return 0;
}
