/* How much more memory can be used before the kernel kills some process to get it back. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* In bytes: the least that the machine and each control group around the process have left. */
uint64_t headroom_of(pid_t pid);
