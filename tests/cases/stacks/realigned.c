/* A frame is aligned, has a variable size, and takes arguments on the stack.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * build: clang -O2 -g $SRC -o $OUT
 * build: gcc -O2 -fno-asynchronous-unwind-tables -fstack-clash-protection $SRC -o $OUT
 * build: clang -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables -fstack-clash-protection $SRC -o $OUT
 * expect: main;aligned;leaf 2*N
 * expect: main;deeper;aligned;leaf 2*N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

NOINLINE void leaf(char *bytes) { *bytes = 1; sum += *(volatile char *)bytes; }

NOINLINE void aligned(long size, long b, long c, long d, long e, long f, long on_stack)
{
	_Alignas(256) char fixed[9000];

	leaf(fixed);
	leaf(__builtin_alloca(size));
	sum += on_stack + b + c + d + e + f;
}

NOINLINE void deeper(long size) { aligned(size, 1, 2, 3, 4, 5, size); sum += 2; }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--) {
		aligned(1 + n % 7 * 3000, 5, 4, 3, 2, 1, n);
		deeper(1 + n % 500);
	}
	printf("%ld\n", sum);
	return 0;
}
