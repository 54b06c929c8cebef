/* An interpreter's handlers jump to each other for the whole run, and the stack does not grow.
 *
 * build: clang -O2 -g $SRC -o $OUT
 * build: clang -O0 -g $SRC -o $OUT
 * build: clang -O2 -g -fno-pie -no-pie $SRC -o $OUT
 * expect: main;add 2*N
 * expect: main;add;twice N
 * expect: main;add;again N
 * expect: main;add;again;halt 1
 */
#include <stdio.h>
#include <stdlib.h>

#define NEXT(next) __attribute__((musttail)) return handlers[*(next)](next, left, sum)

typedef long Handler(const char *code, long left, unsigned long sum);

static Handler add, twice, again, halt;
Handler *handlers[] = { add, twice, again, halt };
static const char program[] = { 0, 1, 0, 2, 3 };

static long add(const char *code, long left, unsigned long sum) { sum += left; NEXT(code + 1); }
static long twice(const char *code, long left, unsigned long sum) { sum *= 2; NEXT(code + 1); }
static long halt(const char *code, long left, unsigned long sum) { return sum; }

static long again(const char *code, long left, unsigned long sum)
{
	code = --left ? program : code + 1;
	NEXT(code);
}

int main(int argc, char **argv)
{
	printf("%ld\n", handlers[0](program, atol(argv[1]), 0));
	return 0;
}
