/* A conditional jump, short or near, is a tail jump only when it is taken.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;near_if 3*N
 * expect: main;near_if;leaf 2*N
 * expect: main;short_if 3*N
 * expect: main;short_if;leaf 2*N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

long near_if(long), short_if(long);

FUNCTION(near_if, "test %edi, %edi; {disp32} jnz leaf; mov $7, %eax; ret");
FUNCTION(short_if, "test %edi, %edi; {disp8} jnz leaf; mov $9, %eax; ret");
FUNCTION(leaf, "lea 1000(%rdi), %rax; ret");

int main(int argc, char **argv)
{
	long sum = 0;

	for (long i = 3 * atol(argv[1]); i > 0; i--)
		sum += near_if(i % 3) + short_if(i % 3);
	printf("%ld\n", sum);
	return 0;
}
