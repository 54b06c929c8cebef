/* The program maps its own code a second time, as V8 does its builtins, and runs both copies.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;builtin 3*N
 * expect: main;builtin;leaf 3*N
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noinline))

typedef void Builtin(void (*callback)(void));

extern char __executable_start[], etext[];
volatile long sum;

void leaf(void) { sum += 1; }
NOINLINE void builtin(void (*callback)(void)) { callback(); asm volatile("nop"); }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--)
		builtin(leaf);

	char *copy = mmap(NULL, etext - __executable_start, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			  open("/proc/self/exe", O_RDONLY), 0);

	for (long n = atol(argv[1]); n > 0; n--) {
		((Builtin *)(copy + ((char *)builtin - __executable_start)))(leaf);
		builtin(leaf);
	}
	printf("%ld\n", sum);
	return 0;
}
