/* A function runs on into the next entry through the padding that aligns it, as __memcpy_chk does.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * scale: 20000
 * expect: main;checked N
 * expect: main;checked;plain N
 * expect: main;plain N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

long checked(long), plain(long);

asm(".text; .p2align 4");
FUNCTION(checked, "cmp $0, %rdi; jl abort");
asm(".p2align 4");
FUNCTION(plain, "lea 1000(%rdi), %rax; ret");

int main(int argc, char **argv)
{
	long sum = 0;

	for (long n = atol(argv[1]); n > 0; n--)
		sum += checked(n) + plain(n);
	printf("%ld\n", sum);
	return 0;
}
