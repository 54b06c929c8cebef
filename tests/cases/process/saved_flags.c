/* The program saves and restores its flags, which must not hold the one that single-steps it.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * args: --no-children
 * scale: 20000000
 * expect: main;flags N
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRAP_FLAG 0x100

long flags(void);

asm(".type flags, @function; flags: pushf; mov (%rsp), %rax; popf; ret; .size flags, . - flags");

static void tick(int signal) { (void)signal; }

int main(int argc, char **argv)
{
	long seen = 0;
	int status;

	/* Each signal has the thread stepped out of the stub that it is in. */
	signal(SIGPROF, tick);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	for (long n = atol(argv[1]); n > 0; n--)
		seen |= flags();
	setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL);
	if (fork() == 0)
		_exit(3);
	wait(&status);
	printf("%lx %x\n", seen & TRAP_FLAG, status);
	return 0;
}
