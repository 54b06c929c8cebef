/* Hand-written code passes the carry and the direction flag through calls and tail jumps.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;drive;direct;take N
 * expect: main;drive;indirect;take N
 * expect: main;drive;take 2*N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

long drive(long);

FUNCTION(take, "pushf; .cfi_def_cfa_offset 16; pop %r11; .cfi_def_cfa_offset 8; and $0xcc1, %r11d;"
	       "add %r11, %rdx; ret");
FUNCTION(direct, "lea 1000(%rdx), %rdx; jmp take");
FUNCTION(indirect, "lea 2000(%rdx), %rdx; jmp *%rsi");
FUNCTION(drive, "xor %edx, %edx; lea take(%rip), %rsi; std; ror %edi; call direct; ror %edi;"
		"call indirect; ror %edi; call take; ror %edi; call *%rsi; cld; mov %rdx, %rax; ret");

int main(int argc, char **argv)
{
	long sum = 0;

	for (long n = atol(argv[1]); n > 0; n--)
		sum += drive(n);
	printf("%ld\n", sum);
	return 0;
}
