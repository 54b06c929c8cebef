/* A call within the first five bytes leaves a return address there.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;apply N
 * expect: main;apply;leaf N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

void apply(void (*function)(void));

FUNCTION(apply, "push %rax; .cfi_def_cfa_offset 16; call *%rdi; pop %rcx; .cfi_def_cfa_offset 8; ret");

static long offsets;

static void leaf(void) { offsets += (char *)__builtin_return_address(0) - (char *)apply; }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--)
		apply(leaf);
	printf("%ld\n", offsets);
	return 0;
}
