/* A cold part makes a tail jump, and another jumps back to its function's entry.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * build: gcc -O2 -g -rdynamic -s $SRC -o $OUT
 * expect: main;work 3*N
 * expect: main;work;leaf N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

void work(int kind);

volatile long sum;

void leaf(void) { sum += 1; }

asm(".globl work");
FUNCTION(work, "addq $2, sum(%rip); cmp $1, %edi; je work.cold; ja .Lretry; ret");
asm(".section .text.unlikely, \"ax\"; .type work.cold, @function; work.cold: .cfi_startproc;"
    "addq $3, sum(%rip); jmp leaf; .Lretry: xor %edi, %edi; jmp work;"
    ".cfi_endproc; .size work.cold, . - work.cold; .text");

int main(int argc, char **argv)
{
	for (long i = 3 * atol(argv[1]); i > 0; i--)
		work(i % 3);
	printf("%ld\n", sum);
	return 0;
}
