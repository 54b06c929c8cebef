// Threads that wait in different places. It prints a line once they are on their way to it.
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <sys/prctl.h>
#include <thread>
#include <unistd.h>

static std::mutex held, other;
static std::condition_variable never;
static std::atomic<int> ready;
static volatile int sum;

namespace pool
{
template <typename Work> struct Worker {
	Work work;

	void operator()()
	{
		ready++;
		work();
		sum += 1;
	}
};

template <typename Work> void start(Work work)
{
	std::thread(Worker<Work>{ work }).detach();
}
} // namespace pool

static __attribute__((noinline)) void descend(int depth)
{
	if (depth > 0)
		descend(depth - 1);
	else
		held.lock();
	sum += 2;
}

static void wait_in_handler(int)
{
	pause();
	sum += 3;
}

int main()
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	held.lock();
	std::signal(SIGUSR1, wait_in_handler);
	pool::start([] { descend(3); });
	pool::start([] { std::raise(SIGUSR1); });
	pool::start([] {
		std::unique_lock<std::mutex> lock(other);

		never.wait(lock, [] { return sum < 0; });
	});
	while (ready < 3)
		std::this_thread::yield();
	std::puts("ready");
	std::fflush(stdout);
	std::printf("%c\n", std::getchar());
	std::fflush(stdout);
	_exit(0);
}
