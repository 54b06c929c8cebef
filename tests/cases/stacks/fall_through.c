/* A function has no last jump: it runs on into the next entry.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * scale: 20000
 * expect: main;twice;once N
 * expect: main;twice;once;leaf N
 * expect: main;once N
 * expect: main;once;leaf N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

long twice(long), once(long);

FUNCTION(leaf, "lea 1(%rdi), %rax; ret");
FUNCTION(twice, "add %rdi, %rdi");
FUNCTION(once, "push %rbx; .cfi_def_cfa_offset 16; call leaf; pop %rbx; .cfi_def_cfa_offset 8; ret");

int main(int argc, char **argv)
{
	long sum = 0;

	for (long n = atol(argv[1]); n > 0; n--)
		sum += twice(n) + once(n);
	printf("%ld\n", sum);
	return 0;
}
