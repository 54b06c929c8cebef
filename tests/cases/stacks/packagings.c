/* The same source gives the same stacks, however it is compiled, linked and stripped.
 *
 * build: gcc -O0 -g $SRC -o $OUT
 * build: clang -O3 -gdwarf-4 -fuse-ld=gold $SRC -o $OUT
 * build: gcc -Os -g -static-pie $SRC -o $OUT
 * build: gcc -O1 -g -static $SRC -o $OUT
 * build: musl-gcc -O2 -g $SRC -o $OUT
 * build: gcc -O2 -g $SRC -o $OUT && cp $OUT twin && dwz -m common.debug $OUT twin
 * build: gcc -O2 -g -fno-asynchronous-unwind-tables $SRC -o $OUT
 * build: gcc -O2 -g -pg -fcf-protection -fstack-protector-all $SRC -o $OUT
 * build: gcc -O2 -g -fpatchable-function-entry=7,3 -mcmodel=large $SRC -o $OUT
 * build: gcc -O2 -g $SRC -o full && objcopy --only-keep-debug full mini && xz mini && objcopy --strip-all --add-section .gnu_debugdata=mini.xz full $OUT && rm full
 * expect: main;outer N
 * expect: main;outer;onward;leaf N
 * expect: main;leaf N
 */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static volatile long sum;

static NOINLINE void leaf(void) { sum += 1; }
static NOINLINE void onward(void) { sum += 2; leaf(); }
static NOINLINE void outer(void) { onward(); sum += 3; }

int main(int argc, char **argv)
{
	for (long n = atol(argv[1]); n > 0; n--) {
		outer();
		leaf();
	}
	printf("%ld\n", sum);
	return 0;
}
