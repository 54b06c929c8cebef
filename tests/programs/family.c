/* Ways to make processes. Each descendant calls leaf a thousand times, under a name of its own. */
#include "common.h"

#include <spawn.h>

enum {
	CALLS = 1000,
};

extern char **environ;

#define WORKER(name)                                                                               \
	static NOINLINE void name(void)                                                            \
	{                                                                                          \
		work(CALLS);                                                                       \
		leaf_calls = 0;                                                                    \
	}

WORKER(parent)
WORKER(forked)
WORKER(vforked)
WORKER(spawned)
WORKER(orphaned)

static char *const AGAIN[] = { "/proc/self/exe", "spawned", NULL };

static void with_fork(void)
{
	pid_t child = fork();

	if (child == 0) {
		forked();
		_exit(0);
	}
	CHECK(status_of(child) == 0);
}

static void with_vfork(void)
{
	pid_t child = vfork();

	if (child == 0) {
		vforked();
		execv(AGAIN[0], AGAIN);
		_exit(1);
	}
	CHECK(status_of(child) == 0);
}

static void with_spawn(void)
{
	pid_t child;

	CHECK(posix_spawn(&child, "/no such file", NULL, NULL, AGAIN, environ) == ENOENT);
	CHECK(posix_spawn(&child, AGAIN[0], NULL, NULL, AGAIN, environ) == 0);
	CHECK(status_of(child) == 0);
}

/* The daemon works only once its launcher has ended, and ends when its input does. */
static void with_daemon(void)
{
	int launcher[2];
	char byte;

	CHECK(pipe(launcher) == 0 && daemon(1, 1) == 0);
	close(launcher[1]);
	CHECK(read(launcher[0], &byte, 1) == 0);
	orphaned();
	puts("detached");
	while (getchar() != EOF)
		continue;
}

static void *make_children(void *unused)
{
	for (int i = 0; i < 5; i++) {
		with_fork();
		with_vfork();
	}
	return unused;
}

static void from_threads(void)
{
	pthread_t threads[4];

	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(make_children, NULL);
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
}

static void *fork_for_ever(void *forks)
{
	for (;; ++*(volatile int *)forks) {
		if (fork() == 0) {
			/* The first call of these, in memory that has been patched. */
			dprintf(STDOUT_FILENO, "%c", strverscmp("a", "b") < 0 ? '.' : '?');
			_exit(0);
		}
	}
	return NULL;
}

/* The kernel may then report a child and never its parent's fork. */
static void exit_while_forking(void)
{
	static volatile int forks;

	signal(SIGCHLD, SIG_IGN);
	for (int i = 0; i < 3; i++)
		start_thread(fork_for_ever, (void *)&forks);
	while (forks < 3)
		usleep(300);
	_exit(0);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = {
		{ "parent", parent },	     { "spawned", spawned },
		{ "fork", with_fork },	     { "vfork", with_vfork },
		{ "spawn", with_spawn },     { "daemon", with_daemon },
		{ "threads", from_threads }, { "exit_while_forking", exit_while_forking },
	};

	RUN_MODES(modes, argv);
	return argc < 2;
}
