#include "tracer/start/relay.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/failure.h"
#include "tracer/start/attach.h"

/* From the front: a signal that it got, with its sender; and the program's wait status. */
#define SIGNAL_NEWS SIGRTMIN
#define STATUS_NEWS (SIGRTMIN + 1)

enum {
	FIRST_FREE_FD = STDERR_FILENO + 1,
	SIGNAL_BITS = 7,
	/* A signal for the whole process group reaches the program by itself within this time. */
	GRACE_MICROSECONDS = 30000,
	SAME_SIGNAL_MICROSECONDS = 500000,
};

typedef struct {
	pid_t sender;
	int64_t time;
} Sighting;

static volatile sig_atomic_t stop_requested, reported_status = -1;
static volatile sig_atomic_t news[NSIG]; /* 1 + the sender */
static Sighting at_front[NSIG], at_program[NSIG];
static sigset_t front_signals;

static bool asks_to_stop(int signal)
{
	return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

void relay_block_signals(pid_t program)
{
	sigemptyset(&front_signals);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		bool is_fatal_bug =
			signal_is_fault(&(siginfo_t){ .si_signo = number, .si_code = 1 }) ||
			number == SIGABRT;
		bool under_nohup = number == SIGHUP && sigaction(number, NULL, &action) == 0 &&
				   action.sa_handler == SIG_IGN;

		if (!under_nohup && (program != 0 ? !is_fatal_bug : asks_to_stop(number)))
			sigaddset(&front_signals, number);
	}
	sigaddset(&front_signals, SIGCHLD);
	(void)signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &front_signals, NULL);
}

/* A reader of the program's output must see its end when the program closes it. */
static void close_programs_files(int from)
{
	int null = open("/dev/null", O_RDWR);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	closefrom(from);
}

static int end_like(int status)
{
	sigset_t all;

	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	/* Ours would overwrite the program's core file. */
	prctl(PR_SET_DUMPABLE, 0);
	(void)signal(WTERMSIG(status), SIG_DFL);
	sigfillset(&all);
	sigprocmask(SIG_UNBLOCK, &all, NULL);
	(void)raise(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}

static void pass_on(const siginfo_t *signal, pid_t program, pid_t controller)
{
	/* The terminal's signals have gone to the program as well. */
	pid_t sender = signal->si_code <= 0 ? signal->si_pid : 0;

	if (controller != 0 && sender != controller)
		sigqueue(controller, SIGNAL_NEWS,
			 (union sigval){ .sival_int = sender << SIGNAL_BITS | signal->si_signo });
	else if (controller == 0 && sender != 0)
		kill(program, signal->si_signo);
	if (controller == 0 && signal->si_signo == SIGTSTP)
		(void)raise(SIGSTOP);
}

int relay_run_front(pid_t program, pid_t controller)
{
	int program_status = 0, controller_status = 0;
	siginfo_t signal;

	close_programs_files(FIRST_FREE_FD);
	while (program != 0 || controller != 0) {
		if (sigwaitinfo(&front_signals, &signal) > 0 && signal.si_signo != SIGCHLD)
			pass_on(&signal, program, controller);
		if (controller != 0 && waitpid(controller, &controller_status, WNOHANG) > 0)
			controller = 0;
		if (program != 0 && waitpid(program, &program_status, WNOHANG) > 0) {
			program = 0;
			if (controller != 0)
				sigqueue(controller, STATUS_NEWS,
					 (union sigval){ .sival_int = program_status });
		}
	}
	if (WIFSIGNALED(controller_status))
		say("the controller was ended by a signal (%s), and nothing was saved",
		    g_strsignal(WTERMSIG(controller_status)));
	return controller_status != 0 ? EXIT_OWN_FAILURE : end_like(program_status);
}

static void on_signal(int number, siginfo_t *signal, void *context)
{
	int value = signal->si_value.sival_int;

	(void)context;
	if (number == SIGNAL_NEWS)
		news[value % (1 << SIGNAL_BITS) % NSIG] = 1 + (value >> SIGNAL_BITS);
	else if (number == STATUS_NEWS)
		reported_status = value;
	else
		stop_requested = true;
}

int relay_become_controller(pid_t front, int socket)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	struct rlimit files;
	sigset_t none;

	for (int number = 1; number < NSIG; number++) {
		if (asks_to_stop(number) || number == SIGNAL_NEWS || number == STATUS_NEWS)
			sigaction(number, &action, NULL);
	}
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	prctl(PR_SET_NAME, CONTROLLER_NAME);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	stop_requested |= getppid() != front;
	/* It holds descriptors for each process and module. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	dup2(socket, FIRST_FREE_FD);
	close_programs_files(FIRST_FREE_FD + 1);
	return FIRST_FREE_FD;
}

void relay_note_signal(const Thread *thread, const siginfo_t *signal)
{
	if (thread->tracee.pid == thread->recorder->root && signal->si_code <= 0)
		at_program[signal->si_signo] = (Sighting){ signal->si_pid, g_get_monotonic_time() };
}

static bool is_launched(const Recorder *recorder)
{
	return settings_of(recorder)->attach == 0;
}

void relay_serve(Recorder *recorder)
{
	int64_t now = g_get_monotonic_time();

	if (reported_status >= 0) {
		recorder->root_has_ended = true;
		recorder->root_status = reported_status;
	}
	for (int number = 1; number < NSIG; number++) {
		Sighting *front = &at_front[number], *program = &at_program[number];

		if (news[number] != 0) {
			*front = (Sighting){ news[number] - 1, now };
			news[number] = 0;
			stop_requested |= asks_to_stop(number) &&
					  (recorder->root_has_ended || !is_launched(recorder));
		}
		if (front->sender == 0 || now - front->time < GRACE_MICROSECONDS)
			continue;
		if (is_launched(recorder) && !recorder->root_has_ended &&
		    (program->sender != front->sender ||
		     now - program->time > SAME_SIGNAL_MICROSECONDS))
			kill(recorder->root, number);
		*front = *program = (Sighting){ 0 };
	}
	if (stop_requested)
		recorder_stop(recorder);
}

/* The shell watches the front, so that must stop and go on with the program. */
static void set_front_stopped(Recorder *recorder, bool stopped)
{
	if (is_launched(recorder) && stopped != recorder->front_is_stopped &&
	    getppid() == recorder->front)
		kill(recorder->front, stopped ? SIGSTOP : SIGCONT);
	recorder->front_is_stopped = stopped;
}

void relay_follow_root(Recorder *recorder, const Stop *stop)
{
	if (stop->tid != recorder->root || recorder->root_has_ended)
		return;
	set_front_stopped(recorder, stop->kind == STOP_GROUP);
	if (stop->kind == STOP_GONE) {
		recorder->root_has_ended = true;
		recorder->root_status = stop->status;
	}
}

void relay_finish(Recorder *recorder)
{
	set_front_stopped(recorder, false);
	while (is_launched(recorder) && !recorder->root_has_ended && !recorder->is_stopping) {
		g_usleep(GRACE_MICROSECONDS / 10);
		relay_serve(recorder);
	}
}
