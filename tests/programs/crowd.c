/* Many threads or processes. Most modes wait for a line of input before they end. */
#include "common.h"

static void *call(void *calls)
{
	work((long)calls);
	return NULL;
}

static void report(void)
{
	puts("done");
	getchar();
}

static void wide(void)
{
	pthread_t threads[64];

	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(call, (void *)1000000);
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	report();
}

static void thousand_threads(void)
{
	for (int i = 0; i < 1000; i++)
		run_thread(call, (void *)10);
	report();
}

/* Every tenth runs a program. */
static void hundred_processes(void)
{
	for (int i = 0; i < 100; i++) {
		pid_t child = fork();

		if (child == 0) {
			work(10);
			if (i % 10 == 0)
				execl("/bin/true", "true", NULL);
			_exit(0);
		}
		CHECK(status_of(child) == 0);
	}
	report();
}

static void many_at_once(void)
{
	int gate[2];

	CHECK(pipe(gate) == 0);
	for (int i = 0; i < 60; i++) {
		if (fork() == 0) {
			close(gate[1]);
			CHECK(read(gate[0], gate, 1) == 0);
			work(10);
			_exit(0);
		}
	}
	close(gate[1]);
	for (int status; wait(&status) > 0;)
		CHECK(status == 0);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "wide", wide },
				      { "at_once", many_at_once },
				      { "threads", thousand_threads },
				      { "processes", hundred_processes } };

	RUN_MODES(modes, argv);
	return argc < 2;
}
