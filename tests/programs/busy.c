/* Spends its time in prologues and epilogues, for so many milliseconds of user time. */
#include <alloca.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define NOINLINE __attribute__((noinline))

static volatile long sum;

static NOINLINE void leaf_of_left(void)
{
	sum += 1;
}

static NOINLINE void leaf_of_right(volatile char *byte)
{
	*byte = 1;
}

static NOINLINE void left(void)
{
	long a = sum, b = sum, c = sum;

	leaf_of_left();
	sum = a + b * c;
}

static NOINLINE void right(void)
{
	leaf_of_right(alloca(16 + (sum & 15)));
	sum += 2;
}

static NOINLINE void round_of_calls(void)
{
	for (int i = 0; i < 1000000; i++) {
		left();
		right();
	}
}

static long milliseconds(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_utime.tv_sec * 1000 + usage.ru_utime.tv_usec / 1000;
}

int main(int argc, char **argv)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	while (argc == 2 && milliseconds() < atol(argv[1]))
		round_of_calls();
	return 0;
}
