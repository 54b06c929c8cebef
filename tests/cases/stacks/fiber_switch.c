/* A hand-written switch ends in an indirect jump, which starts each fiber on the same spare stack.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * scale: 20000
 * allow: truncated
 * expect: first;step;leaf N
 * expect: second;step;leaf N
 * expect: main;leaf 2*N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#define FUNCTION(name, body) \
	asm(".text; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name)

void start(void (*fiber)(void), char *stack), finish(void);

volatile long sum;
void *home;
static _Alignas(16) char stack[1 << 16];

FUNCTION(start, "push %rbx; push %rbp; mov %rsp, home(%rip); mov %rsi, %rsp; push $0; jmp *%rdi");
FUNCTION(finish, "mov home(%rip), %rsp; pop %rbp; pop %rbx; pop %rax; jmp *%rax");

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void step(void) { leaf(); sum += 2; }
static void first(void) { step(); finish(); }
static void second(void) { step(); sum += 3; finish(); }

int main(int argc, char **argv)
{
	for (long i = 2 * atol(argv[1]); i > 0; i--) {
		start(i % 2 ? first : second, stack + sizeof stack);
		leaf();
	}
	printf("%ld\n", sum);
	return 0;
}
