#include "tracer/os/background.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

enum {
	HEAP_STEP = 16 << 20,
};

static int held;

GThreadPool *background_new(GFunc work)
{
	struct rlimit addresses;
	sigset_t all, before;

	/* A thread's stack and heap take over a hundred megabytes of them. */
	if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur < (rlim_t)1 << 30)
		return NULL;

	/* Else its heap grows by a system call for every few pages, and no large block is reused.
	 */
	mallopt(M_TOP_PAD, HEAP_STEP);
	mallopt(M_MMAP_THRESHOLD, HEAP_STEP);
	/* The thread inherits the mask. Signals must reach the main thread, to end its wait. */
	sigfillset(&all);
	/* A crash of its own would not be caught while these were blocked. */
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	GThreadPool *pool = g_thread_pool_new(work, NULL, 1, true, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return pool;
}

void background_hold(bool is_held)
{
	g_atomic_int_set(&held, is_held);
}

void background_yield(void)
{
	while (g_atomic_int_get(&held))
		g_usleep(1000);
}
