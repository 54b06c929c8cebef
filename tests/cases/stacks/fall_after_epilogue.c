/* The instruction that runs on into the next entry is the one that takes the frame down.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * scale: 20000
 * expect: main;pops;first N
 * expect: main;leaves;second N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

long pops(long), leaves(long);

FUNCTION(pops, "push %rdi; .cfi_def_cfa_offset 16; incq (%rsp); pop %rdi; .cfi_def_cfa_offset 8");
FUNCTION(first, "lea 1000(%rdi), %rax; ret");
FUNCTION(leaves, "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov %rsp, %rbp;"
		 ".cfi_def_cfa_register rbp; sub $32, %rsp; leave; .cfi_def_cfa rsp, 8");
FUNCTION(second, "lea 2000(%rdi), %rax; ret");

int main(int argc, char **argv)
{
	long sum = 0;

	for (long n = atol(argv[1]); n > 0; n--)
		sum += pops(n) + leaves(n);
	printf("%ld\n", sum);
	return 0;
}
