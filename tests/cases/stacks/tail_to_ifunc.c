/* A tail jump reaches an IFUNC's implementation, in a static program too.
 *
 * build: gcc -O2 -g $SRC -o $OUT
 * build: gcc -O2 -g -static $SRC -o $OUT
 * build: gcc -O2 -g -static-pie $SRC -o $OUT
 * build: gcc -O2 -g -static -fuse-ld=lld $SRC -o $OUT
 * build: gcc -O2 -g -fuse-ld=mold $SRC -o $OUT
 * expect: main;onward;chosen N
 * expect: main;chosen N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

volatile long sum;

static void chosen(void) { sum += 1; }
static void (*choose(void))(void) { return chosen; }
void work(void) __attribute__((ifunc("choose")));
NOINLINE void onward(void) { sum += 2; work(); }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--) {
		onward();
		work();
	}
	printf("%ld\n", sum);
	return 0;
}
