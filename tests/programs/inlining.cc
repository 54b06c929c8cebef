// Reaches `probe` and libm's hypot through several layers of inlined templates and lambdas.
#include <algorithm>
#include <complex>
#include <cstdio>
#include <functional>
#include <map>
#include <vector>

static volatile long sum;

extern "C" __attribute__((noinline)) void probe()
{
	sum += 1;
}

namespace geometry
{
template <typename T> struct Path {
	std::vector<std::complex<T>> points;

	T length() const
	{
		T total = 0;

		for (const auto &point : points)
			total += std::abs(point);
		return total;
	}
};

struct Order {
	bool operator()(int a, int b) const
	{
		probe();
		return a > b;
	}
};
} // namespace geometry

static __attribute__((noinline)) void apply(const std::function<void(int)> &function)
{
	function(3);
	sum += 2;
}

int main(int argc, char **)
{
	geometry::Path<double> path{ { { 3.0 * argc, 4.0 }, { 5.0, 12.0 * argc } } };
	std::vector<int> numbers{ argc, 7, 3, 9 };
	std::map<int, int, geometry::Order> counts;

	std::sort(numbers.begin(), numbers.end(), geometry::Order());
	for (int number : numbers)
		counts[number]++;
	apply([&](int key) { sum += counts.count(key); });
	std::printf("%g %ld\n", path.length(), sum);
	return 0;
}
