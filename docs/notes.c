/* The program in the manual's examples. Built with -DCAREFUL, it syncs after each note too.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline, noclone))

KEPT void sync_file(FILE *file)
{
	if (fflush(file) != 0 || fsync(fileno(file)) != 0)
		exit(1);
}

KEPT void write_note(FILE *file, const char *text)
{
	char *copy = strdup(text);
	fputs(copy, file);
#ifdef CAREFUL
	sync_file(file);
#endif
	free(copy);
}

KEPT void write_outline(FILE *file, int depth)
{
	write_note(file, "begin\n");
	for (int i = 0; i < depth; i++)
		write_outline(file, depth - 1);
	write_note(file, "end\n");
}

KEPT void print_usage(const char *program)
{
	fprintf(stderr, "usage: %s [DEPTH]\n", program);
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		print_usage(argv[0]);
		return 2;
	}
	FILE *file = tmpfile();
	write_note(file, "title\n");
	write_outline(file, argc > 1 ? (int)strtol(argv[1], NULL, 10) : 2);
	sync_file(file);
	return fclose(file) != 0;
}
