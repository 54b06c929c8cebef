#include "tracer/control/crash.h"

#include <glib.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tracer/failure.h"

enum {
	BALLAST_BYTES = 4 << 20,
};

/* GLib raises SIGTRAP when memory runs out. */
static const int CRASHES[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS };

static sigjmp_buf *way_back;
static void *ballast; /* addresses to let the program go with, if they have run out */
static volatile sig_atomic_t crashed;

static void on_crash(int number, siginfo_t *signal, void *context)
{
	(void)context;
	crashed = number;
	/* If another process sent it, nothing is broken, and the step in hand can be finished. */
	if (signal->si_code <= 0 && signal->si_pid != getpid())
		return;
	/* A copy does die, to leave a core file. */
	if (_Fork() == 0) {
		(void)raise(number);
		return;
	}
	if (ballast)
		munmap(g_steal_pointer(&ballast), BALLAST_BYTES);
	if (gettid() == getpid())
		siglongjmp(*way_back, 1);
	for (;;)
		pause();
}

void crash_catch(sigjmp_buf *recovery)
{
	static char stack[1 << 16];
	struct sigaction action = { .sa_sigaction = on_crash,
				    .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND |
						      SA_RESTART) };

	way_back = recovery;
	ballast = mmap(NULL, BALLAST_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(CRASHES); i++)
		sigaction(CRASHES[i], &action, NULL);
}

void crash_stop_catching(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(CRASHES); i++)
		(void)signal(CRASHES[i], SIG_DFL);
}

int crash_signal(void)
{
	return crashed;
}

void crash_report(void)
{
	struct rlimit addresses;
	bool is_limited =
		getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY;

	say("crashed (%s) and let the program go; %s", g_strsignal(crashed),
	    is_limited ? "memory may have run out, so raise ulimit -v"
		       : "this is a bug in ptstack");
}
