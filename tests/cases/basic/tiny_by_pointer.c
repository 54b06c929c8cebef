/* Functions shorter than a jump lie side by side, and are reached only through pointers.
 *
 * build: gcc -Os -g $SRC -o $OUT
 * scale: 20000
 * expect: main;zero N
 * expect: main;same N
 * expect: main;next N
 * expect: main;nothing N
 */
#include <stdio.h>
#include <stdlib.h>

int zero(int value) { return 0; }
int same(int value) { return value; }
void nothing(void) {}
int next(int value) { return value + 1; }

int (*volatile table[])(int) = { zero, same, next };
void (*volatile hook)(void) = nothing;

int main(int argc, char **argv)
{
	long sum = 0;

	for (long n = atol(argv[1]); n > 0; n--) {
		for (int i = 0; i < 3; i++)
			sum += table[i](n);
		hook();
	}
	printf("%ld\n", sum);
	return 0;
}
