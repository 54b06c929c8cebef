/* Assembly passes a value in r11, through a function that calls a pointer.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;sender;relay;receiver N
 */
#include <stdio.h>
#include <stdlib.h>

long sender(long value, long (*function)(void)), receiver(void);

asm(".macro function name; .p2align 4; .type \\name, @function; \\name: .cfi_startproc; .endm;"
    ".macro end name; .cfi_endproc; .size \\name, . - \\name; .endm;"
    "function sender; mov %rdi, %r11; call relay; ret; end sender;"
    "function relay; nopl 0(%rax, %rax); nop; call *%rsi; ret; end relay;"
    "function receiver; mov %r11, %rax; ret; end receiver");

int main(int argc, char **argv)
{
	long sum = 0;

	for (long n = atol(argv[1]); n > 0; n--)
		sum += sender(n, receiver);
	printf("%ld\n", sum);
	return 0;
}
