/* A hot call through a pointer outlives its plug-in, and another is loaded at the same address.
 *
 * build: gcc -O2 -g -DPLUGIN=1 -shared -fPIC $SRC -o one.so && gcc -O2 -g -DPLUGIN=2 -shared -fPIC $SRC -o two.so && gcc -O2 -g $SRC -ldl -o $OUT
 * expect: main;use;run;work 3*N
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

#ifdef PLUGIN
long work(long x) { return x + PLUGIN; }
#else
long (*pointer)(long);

NOINLINE long run(long n)
{
	long sum = 0;

	while (n-- > 0)
		sum = pointer(sum);
	return sum;
}

NOINLINE void use(const char *path, long n)
{
	void *plugin = dlopen(path, RTLD_NOW);

	pointer = dlsym(plugin, "work");
	printf("%ld\n", run(n));
	dlclose(plugin);
	pointer = NULL;
}

int main(int argc, char **argv)
{
	use("./one.so", atol(argv[1]));
	use("./two.so", atol(argv[1]));
	use("./two.so", atol(argv[1]));
	return 0;
}
#endif
