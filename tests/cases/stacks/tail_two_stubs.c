/* The executable has taken a function's address, so a library's jump to it passes two PLT stubs.
 *
 * build: gcc -O2 -DPART=1 -shared -fPIC $SRC -o last.so && gcc -O2 -DPART=2 -shared -fPIC $SRC ./last.so -o middle.so && gcc -O2 -fno-pie -no-pie $SRC ./middle.so ./last.so -o $OUT
 * expect: main;wrapper;target N
 */
#include <stdlib.h>

void target(void), wrapper(void);

#if PART == 1
static volatile long sum;

void target(void) { sum += 1; }
#elif PART == 2
void *address(void) { return target; }
void wrapper(void) { target(); }
#else
void (*volatile kept)(void);

int main(int argc, char **argv)
{
	kept = target;
	for (long n = atol(argv[1]); n > 0; n--)
		wrapper();
	return 0;
}
#endif
