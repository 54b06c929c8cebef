/* A loop begins one byte into the function.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;repeat N
 * expect: main;repeat;leaf 3*N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

void repeat(int times);

volatile long sum;

void leaf(void) { sum += 1; }

FUNCTION(repeat, "push %rdi; .cfi_def_cfa_offset 16; 1: call leaf; decl (%rsp); jnz 1b;"
		 "pop %rdi; .cfi_def_cfa_offset 8; ret");

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--)
		repeat(3);
	printf("%ld\n", sum);
	return 0;
}
