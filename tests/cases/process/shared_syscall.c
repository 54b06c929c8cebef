/* A function makes code writable by jumping to another's system call, whose own number is of no interest.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;run;work N
 * expect: main;run;*;mock N
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noipa))
#define FUNCTION(name, body) \
	asm(".text; .p2align 12; .type " #name ", @function; " #name ": .cfi_startproc\n" body \
	    "\n.cfi_endproc; .size " #name ", . - " #name "; .p2align 12")

void work(void), get_pid(void), protect(void *address, size_t size, int rights);

volatile long sum;

FUNCTION(work, "addq $2, sum(%rip); ret");
FUNCTION(get_pid, "mov $39, %eax; .Lcall: syscall; ret");
FUNCTION(protect, "mov $10, %eax; jmp .Lcall");

NOINLINE void mock(void) { sum += 1; }

NOINLINE void run(long n)
{
	while (n-- > 0)
		work();
	sum += 3;
}

int main(int argc, char **argv)
{
	uint8_t jump[5] = { 0xe9 };
	int32_t distance = (char *)mock - (char *)work - sizeof jump;

	get_pid();
	run(atol(argv[1]));
	memcpy(jump + 1, &distance, sizeof distance);
	protect(work, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
	memcpy(work, jump, sizeof jump);
	run(atol(argv[1]));
	printf("%ld\n", sum);
	return 0;
}
