/* Runs its arguments as a container would that forbids ptrace. */
#include "confine.h"

int main(int argc, char **argv)
{
	forbid(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM);
	execv(argv[1], argv + 1);
	return argc;
}
