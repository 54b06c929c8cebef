/* What the program has set on its sockets. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Reads an option of level SOL_SOCKET. Gives false if the process's `fd` is no socket. */
bool socket_option(pid_t pid, int fd, int name, void *value, socklen_t size);
