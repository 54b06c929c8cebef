/* A little of each way to come and go, in few enough instructions to step through. */
#include <alloca.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

static volatile long sum;
static jmp_buf home;

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static NOINLINE void sort_words(void)
{
	char words[12][16];

	for (int i = 0; i < 12; i++)
		snprintf(words[i], sizeof words[i], "%g", sin(i + (double)sum));
	qsort(words, 12, sizeof words[0], compare);
	puts(words[0]);
}

static NOINLINE void fill(char *bytes, size_t size)
{
	memset(bytes, 1, size);
	sum += bytes[sum & 7];
}

static NOINLINE void odd_frame(size_t size)
{
	_Alignas(64) char aligned[10000];

	fill(aligned, 64);
	fill(alloca(size), 16);
}

static NOINLINE void descend(int depth)
{
	if (depth == 0)
		longjmp(home, 1);
	if (sum != 0)
		descend(depth - 1);
	sum++;
}

static NOINLINE void dispatch(int kind)
{
	switch (kind) {
	case 0:
		sort_words();
		break;
	case 1:
		odd_frame(5000 + (sum & 63));
		break;
	case 2:
		descend(5);
		break;
	case 3:
		free(realloc(strdup("word"), 100 + (sum & 63)));
		break;
	case 4:
		raise(SIGUSR1);
		break;
	default:
		sum *= 3;
	}
}

static void handle(int number)
{
	odd_frame(16 + number);
}

int main(void)
{
	signal(SIGUSR1, handle);
	for (volatile int kind = 0; kind < 6; kind++) {
		if (setjmp(home) == 0)
			dispatch(kind);
	}
	printf("%ld\n", sum);
	return 0;
}
