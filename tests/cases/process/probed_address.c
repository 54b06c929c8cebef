/* With SIGSEGV blocked, the program asks the kernel whether an address can be read, as abseil does.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * expect: main;is_readable N
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void on_fault(int number) { _exit(number); }

NOINLINE int is_readable(void *address)
{
	return syscall(SYS_rt_sigprocmask, ~0, address, NULL, 8) < 0 && errno != EFAULT;
}

int main(int argc, char **argv)
{
	struct sigaction action;
	sigset_t mask;
	long readable = 0;

	signal(SIGSEGV, on_fault);
	sigfillset(&mask);
	sigprocmask(SIG_BLOCK, &mask, NULL);
	for (long n = atol(argv[1]); n > 0; n--)
		readable += is_readable(n % 2 ? (void *)4096 : &mask);
	sigprocmask(SIG_BLOCK, NULL, &mask);
	sigaction(SIGSEGV, NULL, &action);
	printf("%ld %d %d\n", readable, action.sa_handler == on_fault, sigismember(&mask, SIGSEGV));
	return 0;
}
