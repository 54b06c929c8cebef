/* bare_int3 HITS: the least that a breakpoint costs. Wait, read and write the registers, go on. */
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static int hit_breakpoints(long hits)
{
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
		return 1;
	for (; hits > 0; hits--)
		__asm__ volatile("int3");
	return 0;
}

int main(int argc, char **argv)
{
	pid_t child = argc == 2 ? fork() : -1;
	int status;

	if (child < 0)
		return 2;
	if (child == 0)
		return hit_breakpoints(strtol(argv[1], NULL, 10));
	while (waitpid(child, &status, 0) == child) {
		struct user_regs_struct registers;

		if (!WIFSTOPPED(status))
			return status != 0;
		ptrace(PTRACE_GETREGS, child, NULL, &registers);
		ptrace(PTRACE_SETREGS, child, NULL, &registers);
		ptrace(PTRACE_CONT, child, NULL, NULL);
	}
	return 1;
}
