/* A function is hot by the time that another first calls into its middle, at the same depth.
 * Both a parent and its child find that out.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;left;body;leaf N
 * expect: main;right;body;leaf N
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)
#define CALLING(target) \
	"push %rbx; .cfi_def_cfa_offset 16; call " target "; pop %rbx; .cfi_def_cfa_offset 8; ret"

void left(void), right(void);

volatile long sum;

void leaf(void) { sum += 1; }

FUNCTION(body, "addq $2, sum(%rip); .Lmiddle: " CALLING("leaf"));
FUNCTION(left, CALLING("body"));
FUNCTION(right, CALLING(".Lmiddle"));

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--)
		left();
	if (fork() == 0) {
		right();
		return 0;
	}
	wait(NULL);
	for (long n = atol(argv[1]) - 1; n > 0; n--)
		right();
	printf("%ld\n", sum);
	return 0;
}
