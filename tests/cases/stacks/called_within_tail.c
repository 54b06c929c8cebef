/* A function whose middle is called is also reached by a tail jump, and leaves by one.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;left;forward;body;leaf 2*N
 * expect: main;left;forward;body;last N
 * expect: main;right;body;leaf N
 * expect: main;right;body;last N
 */
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)
#define CALL(target) \
	"push %rdi; .cfi_def_cfa_offset 16; call " target "; pop %rdi; .cfi_def_cfa_offset 8;"

void left(int jumps), right(int jumps);

volatile long sum;

void leaf(void) { sum += 1; }
void last(void) { sum += 3; }

FUNCTION(body, "addq $2, sum(%rip); .Lmiddle: " CALL("leaf") "test %edi, %edi; jnz last; ret");
FUNCTION(forward, "addq $4, sum(%rip); jmp body");
FUNCTION(left, CALL("forward") "ret");
FUNCTION(right, CALL(".Lmiddle") "ret");

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--) {
		left(1);
		left(0);
		right(1);
	}
	printf("%ld\n", sum);
	return 0;
}
