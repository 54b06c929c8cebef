#include "tracer/start/witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PATIENCE_MILLISECONDS = 100,
};

static bool take_pending(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	/* This changes nothing, but waits for the lock that is held while a group is signalled. */
	setpgid(0, getpgrp());
	return sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == signal;
}

static _Noreturn void answer_questions(int socket)
{
	prctl(PR_SET_NAME, "signal-witness");
	dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	for (char signal; read(STDIN_FILENO, &signal, 1) == 1;)
		send(STDIN_FILENO, &(bool){ take_pending(signal) }, 1, MSG_NOSIGNAL);
	_exit(0);
}

void witness_init(Witness *witness)
{
	int sockets[2];

	*witness = (Witness){ 0 };
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) < 0)
		return;

	pid_t pid = fork();

	if (pid == 0)
		answer_questions(sockets[1]);
	close(sockets[1]);
	*witness = (Witness){ pid > 0 ? pid : 0, sockets[0] };
}

void witness_deinit(Witness *witness)
{
	if (witness->pid == 0)
		return;
	kill(witness->pid, SIGKILL);
	waitpid(witness->pid, NULL, 0);
	close(witness->socket);
}

static bool ask(const Witness *witness, int signal)
{
	struct pollfd answer = { .fd = witness->socket, .events = POLLIN };
	bool was_pending = false;

	if (witness->pid == 0 ||
	    send(witness->socket, &(char){ (char)signal }, 1, MSG_NOSIGNAL) != 1)
		return false;
	/* The group may have been stopped, and the front alone continued. */
	while (poll(&answer, 1, PATIENCE_MILLISECONDS) <= 0) {
		if (waitpid(witness->pid, NULL, WUNTRACED | WNOHANG) > 0) {
			kill(witness->pid, SIGCONT);
			return recv(witness->socket, &was_pending, 1, 0) == 1 && was_pending &&
			       signal != SIGCONT;
		}
	}
	return recv(witness->socket, &was_pending, 1, 0) == 1 && was_pending;
}

bool witness_saw(const Witness *witness, int signal)
{
	if (!ask(witness, signal))
		return false;
	/* Standard signals merge while pending, perhaps in only one of us, so both must run dry. */
	if (signal < SIGRTMIN) {
		do
			take_pending(signal);
		while (ask(witness, signal));
	}
	return true;
}
