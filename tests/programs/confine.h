/* Seccomp filters, for the programs that include this. */
#pragma once

#include "common.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static inline void forbid(unsigned number, unsigned action)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		      &(struct sock_fprog){ COUNT(rules), rules }) == 0);
}

/* Calls that ptstack would like to make in the program, and that the C library can do without. */
static inline void confine(void)
{
	forbid(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
	forbid(SYS_mremap, SECCOMP_RET_KILL_PROCESS);
}
