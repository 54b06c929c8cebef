#include "tracer/control/transfers.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tracer/os/sockets.h"

static bool is_gathering(const struct user_regs_struct *call)
{
	return call->orig_rax == SYS_writev || call->orig_rax == SYS_sendmsg;
}

/* What is left of the buffer that a gathering call has reached. Its length is 0 past the last. */
static struct iovec rest_of_buffer(Thread *thread, uint64_t done)
{
	const struct user_regs_struct *call = tracee_registers(&thread->tracee);
	const Memory *memory = &thread->team->space->memory;
	struct msghdr message = { .msg_iov = KEY(call->rsi), .msg_iovlen = call->rdx };
	struct iovec buffers[IOV_MAX];

	if ((call->orig_rax == SYS_sendmsg &&
	     !memory_read(memory, call->rsi, &message, sizeof message)) ||
	    message.msg_iovlen > IOV_MAX ||
	    !memory_read(memory, (uint64_t)message.msg_iov, buffers,
			 message.msg_iovlen * sizeof *buffers))
		return (struct iovec){ 0 };
	for (size_t i = 0; i < message.msg_iovlen; done -= buffers[i++].iov_len) {
		if (done < buffers[i].iov_len)
			return (struct iovec){ (char *)buffers[i].iov_base + done,
					       buffers[i].iov_len - done };
	}
	return (struct iovec){ 0 };
}

static bool is_on_stream_socket(Thread *thread)
{
	int fd = (int)tracee_registers(&thread->tracee)->rdi, type;

	return socket_option(thread->tracee.pid, fd, SO_TYPE, &type, sizeof type) &&
	       type == SOCK_STREAM;
}

bool transfer_is_cut_short(Thread *thread)
{
	const struct user_regs_struct *call = tracee_registers(&thread->tracee);

	/* Once the kernel has set a call up to be made again, rax is its number. */
	if (call->rip != call->rcx || (int64_t)call->rax <= 0)
		return false;
	if (is_gathering(call))
		return rest_of_buffer(thread, call->rax).iov_len > 0;
	if (call->rax >= call->rdx)
		return false;
	if (call->orig_rax == SYS_recvfrom)
		return (call->r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
		       is_on_stream_socket(thread);
	return call->orig_rax == SYS_write || call->orig_rax == SYS_sendto;
}

/* One buffer at a time, as the program's stack may have no room for a copy of the whole list. */
static void skip_gathered(Thread *thread, uint64_t done)
{
	struct {
		struct iovec buffer;
		struct msghdr
			message; /* with no control data, which has gone with the first bytes */
	} rest = { rest_of_buffer(thread, done), { .msg_iovlen = 1 } };
	struct user_regs_struct *call = tracee_change_registers(&thread->tracee);
	uint64_t address = inject_address(&thread->tracee, sizeof rest);

	rest.message.msg_iov = KEY(address);
	/* If there is no room the call fails, and the program is told what had been sent. */
	call->rsi = inject_bytes(&thread->tracee, &thread->team->space->memory, &rest, sizeof rest);
	if (call->orig_rax == SYS_writev)
		call->rdx = 1;
	else
		call->rsi += sizeof rest.buffer;
}

void transfer_skip(Thread *thread, uint64_t done)
{
	struct user_regs_struct *call = tracee_change_registers(&thread->tracee);

	if (is_gathering(call)) {
		skip_gathered(thread, done);
	} else {
		call->rsi += done;
		call->rdx -= done;
	}
}

static bool will_get_sigpipe(const Thread *thread)
{
	g_autofree char *status = procfs_read(thread->tracee.tid, "status");

	return procfs_field(status, "SigPnd", 16) & ~procfs_field(status, "SigBlk", 16) &
	       SIGNAL_BIT(SIGPIPE);
}

void transfer_end(Thread *thread, int64_t result)
{
	/* A socket raises none in a call that has sent something, though a pipe does. */
	thread->has_false_sigpipe =
		result == -EPIPE && is_on_stream_socket(thread) && will_get_sigpipe(thread);
	/* Else the stop for the signal that came with the error would find it cut short again. */
	tracee_change_registers(&thread->tracee)->orig_rax = UINT64_MAX;
}
