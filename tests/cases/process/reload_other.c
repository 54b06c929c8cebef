/* Two plug-ins of the same shape take turns at one address, under call sites that are hot.
 *
 * build: gcc -O2 -g -DPLUGIN=one -shared -fPIC $SRC -o one.so && gcc -O2 -g -DPLUGIN=two -shared -fPIC $SRC -o two.so && gcc -O2 -g $SRC -ldl -pthread -o $OUT
 * scale: 20000
 * expect: main;use;one;back;leaf 3*N
 * expect: main;use;two;back;leaf 3*N
 * expect: main;use;forward;one;back;leaf 3*N
 * expect: main;use;forward;two;back;leaf 3*N
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noipa))

typedef long Plugin(void (*back)(void));

#ifdef PLUGIN
long PLUGIN(void (*back)(void)) { back(); return __func__[0]; }
#else
volatile long sum, done;

NOINLINE void leaf(void) { sum += 1; }
NOINLINE void back(void) { leaf(); sum += 2; }
NOINLINE long forward(Plugin *plugin) { return plugin(back); }
NOINLINE void *bystander(void *unused) { while (!done) free(malloc(done + 1)); return unused; }

NOINLINE long use(const char *file, const char *name, long n)
{
	void *library = dlopen(file, RTLD_LAZY);
	Plugin *plugin = dlsym(library, name);
	long total = 0;

	while (n-- > 0)
		total += plugin(back) + forward(plugin);
	dlclose(library);
	return total;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (int i = 0; i < 3; i++) {
		if (i == 2)
			pthread_create(&thread, NULL, bystander, NULL);
		printf("%ld\n", use("./one.so", "one", atol(argv[1])));
		printf("%ld\n", use("./two.so", "two", atol(argv[1])));
	}
	done = 1;
	return pthread_join(thread, NULL);
}
#endif
