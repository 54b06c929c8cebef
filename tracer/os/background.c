#include "tracer/os/background.h"

#include <signal.h>
#include <stdbool.h>

GThreadPool *background_new(GFunc work)
{
	sigset_t all, before;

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
