#include "tracer/os/sockets.h"

#include <sys/syscall.h>
#include <unistd.h>

bool socket_option(pid_t pid, int fd, int name, void *value, socklen_t size)
{
	int process = (int)syscall(SYS_pidfd_open, pid, 0);

	if (process < 0)
		return false;

	int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);

	close(process);
	if (copy < 0)
		return false;

	bool is_known = getsockopt(copy, SOL_SOCKET, name, value, &size) == 0;

	close(copy);
	return is_known;
}
