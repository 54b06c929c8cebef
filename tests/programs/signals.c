/* Reports the signals that it gets, as its arguments say. */
#include "common.h"

static const int REPORTED[] = {
	SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGABRT, SIGWINCH, 40, 41
};

static void report(int number, siginfo_t *signal, void *context)
{
	(void)context;
	dprintf(STDOUT_FILENO, "%d %d\n", number,
		signal->si_code == SI_QUEUE ? signal->si_value.sival_int : 0);
}

static sigset_t reported(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT(REPORTED); i++)
		sigaddset(&set, REPORTED[i]);
	return set;
}

static void handle(void)
{
	struct sigaction action = { .sa_sigaction = report,
				    .sa_mask = reported(),
				    .sa_flags = SA_SIGINFO | SA_RESTART };

	for (size_t i = 0; i < COUNT(REPORTED); i++)
		sigaction(REPORTED[i], &action, NULL);
	puts("ready");
	while (getchar() != EOF)
		puts("alive");
}

/* A signal that is taken this way brings no ptrace stop. */
static void await(void)
{
	sigset_t set = reported();
	siginfo_t signal;

	sigprocmask(SIG_BLOCK, &set, NULL);
	puts("ready");
	for (;;) {
		CHECK(sigwaitinfo(&set, &signal) > 0);
		report(signal.si_signo, &signal, NULL);
	}
}

static void own_group(void)
{
	setpgid(0, 0);
}

static void tell_parent(void)
{
	kill(getppid(), SIGUSR2);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "handle", handle },
				      { "await", await },
				      { "own_group", own_group },
				      { "tell_parent", tell_parent } };

	RUN_MODES(modes, argv);
	return argc < 2;
}
