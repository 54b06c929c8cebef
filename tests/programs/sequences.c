/*
 * Restartable sequences, as allocators with caches for each processor use them. The kernel clears
 * rseq_cs when it finds a thread outside the sequence, so one that sees it cleared has lost its
 * protection. It counts to each number that it reads, and echoes the number.
 */
#include "common.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/rseq.h>

/* Gives 1 if the sequence ran whole, and 0 if it ran unprotected. */
int attempt(volatile void *rseq_cs);

/* The handler is a function of its own, whose signature looks like padding. */
__asm__(".pushsection __rseq_cs, \"aw\"\n"
	".balign 32\n"
	"descriptor: .quad 0, .Lstart, .Lcommitted - .Lstart, aborted\n"
	".popsection\n"
	".text\n"
	".type attempt, @function\n"
	"attempt: .cfi_startproc\n"
	"	lea descriptor(%rip), %rdx\n"
	".Lretry: mov %rdx, (%rdi)\n"
	".Lstart: pause\n"
	"	pause\n"
	"	cmpq $0, (%rdi)\n"
	"	je .Lunprotected\n"
	"	mov $1, %eax\n"
	".Lcommitted: ret\n"
	".Lunprotected: xor %eax, %eax\n"
	"	ret\n"
	".cfi_endproc\n"
	".size attempt, . - attempt\n"
	"	.byte 0x0f, 0x1f, 0x05\n"
	"	.long 0x53053053\n"
	".type aborted, @function\n"
	"aborted: .cfi_startproc\n"
	"	jmp .Lretry\n"
	".cfi_endproc\n"
	".size aborted, . - aborted\n");

static NOINLINE void count_to(long count)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);

	for (long i = 0; i < count; i++)
		CHECK(attempt(&area->rseq_cs));
}

static void *preempt(void *unused)
{
	for (;;)
		usleep(50);
	return unused;
}

static void preempted(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
	start_thread(preempt, NULL);
}

static void serve(void)
{
	for (long count; scanf("%ld", &count) == 1;) {
		count_to(count);
		printf("%ld\n", count);
	}
}

static void for_ever(void)
{
	puts("ready");
	for (;;)
		count_to(1000);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "preempted", preempted },
				      { "serve", serve },
				      { "for_ever", for_ever } };

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	RUN_MODES(modes, argv);
	return argc < 2;
}
