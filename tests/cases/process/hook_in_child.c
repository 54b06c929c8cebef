/* A forked child hooks a function that is hot, and whose first instructions have been moved.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;run;work N
 * expect: main;run;*;mock N
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noipa))

volatile long sum;

NOINLINE void mock(void) { sum += 1; }

/* On a page of its own. */
asm(".text; .p2align 12; .type work, @function; work: .cfi_startproc; addq $2, sum(%rip); ret;"
    ".cfi_endproc; .size work, . - work; .p2align 12");
void work(void);

NOINLINE void run(long n)
{
	while (n-- > 0)
		work();
	sum += 3;
}

int main(int argc, char **argv)
{
	uint8_t jump[5] = { 0xe9 };
	int32_t distance = (char *)mock - (char *)work - sizeof jump;

	run(atol(argv[1]));
	if (fork() != 0)
		return wait(NULL) < 0;
	memcpy(jump + 1, &distance, sizeof distance);
	mprotect(work, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
	memcpy(work, jump, sizeof jump);
	run(atol(argv[1]));
	printf("%ld\n", sum);
	return 0;
}
