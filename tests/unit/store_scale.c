/*
 * Databases of many pages, from a seeded profile with the shape of a compiler's. Given a number of
 * contexts and a path, it saves one there and prints what that cost.
 */
#include "store/output.h"

#include <glib/gstdio.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>

enum {
	SITES_PER_FUNCTION = 10,
	MAX_DEPTH = 200
};

typedef struct {
	Profile *profile;
	GRand *random;
	uint32_t function_count;
	uint32_t *callee_of; /* by site */
	uint64_t calls;
} Generator;

static void add_code(Generator *generator)
{
	uint32_t module = profile_add_module(generator->profile, "/usr/bin/compiler", "c0ffee");
	generator->callee_of = g_new(uint32_t, generator->function_count * SITES_PER_FUNCTION + 1);
	for (uint32_t i = 0; i < generator->function_count; i++) {
		g_autofree char *name = g_strdup_printf("pass_%u::execute", i);
		g_autofree char *file = g_strdup_printf("/src/pass_%u.cc", i / 32);
		profile_add_function(generator->profile,
				     &(ProfileFunction){ name, name, module, 0x1000 + i * 256, file,
							 i % 32 * 20 + 1, true, false });
		uint32_t callee = 0;
		for (uint32_t k = 0; k < SITES_PER_FUNCTION; k++) {
			ProfileFrame frames[] = { { "vec::push", "/src/vec.h", 7 },
						  { NULL, file, i % 32 * 20 + 2 + k } };
			bool inlined = k == 5;
			uint32_t site = profile_add_site(
				generator->profile,
				&(ProfileSite){ module, 0x1010 + i * 256 + k * 8, false,
						frames + !inlined, 1 + inlined });
			/* A few functions are called from everywhere, and often twice in a row. */
			double skewed = g_rand_double(generator->random);
			if (!callee || g_rand_int_range(generator->random, 0, 8))
				callee = 1 + skewed * skewed * skewed * generator->function_count;
			generator->callee_of[site] = callee;
		}
	}
}

/* Adds a context and, depth first, `size` - 1 below it. */
static void add_subtree(Generator *generator, uint32_t parent, uint32_t site, uint32_t function,
			uint32_t size, uint32_t depth)
{
	uint32_t context = profile_add_context(generator->profile, parent, site, function);
	uint32_t bits = g_rand_int(generator->random);
	uint64_t calls = 1 + (bits >> 8 >> (bits % 16 + 14) % 30);
	profile_add_weight(generator->profile, context, WEIGHT_CALLS, calls);
	generator->calls += calls;
	size--;
	for (uint32_t k = 0; size > 0 && k < SITES_PER_FUNCTION && depth < MAX_DEPTH; k++) {
		bool takes_all =
			k + 1 == SITES_PER_FUNCTION || g_rand_int(generator->random) % 3 == 0;
		uint32_t share = takes_all ? size : 1 + g_rand_int(generator->random) % size / 4;
		uint32_t from =
			(function - 1) * SITES_PER_FUNCTION + (k + bits) % SITES_PER_FUNCTION + 1;
		add_subtree(generator, context, from, generator->callee_of[from], share, depth + 1);
		size -= share;
	}
}

static Profile *generate(uint32_t contexts, uint64_t *calls)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(contexts);
	Generator generator = { profile_new(), random, CLAMP(contexts / 100, 10, 15000), NULL, 0 };
	add_code(&generator);
	add_subtree(&generator, 0, 0, generator.function_count, contexts, 1);
	profile_set_run(generator.profile,
			&(ProfileRun){ "compiler", "", "probe", .complete = true });
	g_free(generator.callee_of);
	*calls = generator.calls;
	return generator.profile;
}

static void save(Profile *profile, const char *path)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Output) output = output_open(path, &error);
	g_assert_no_error(error);
	output_save(output, profile, false, &error);
	g_assert_no_error(error);
}

static uint64_t number(sqlite3 *db, const char *sql)
{
	sqlite3_stmt *statement;
	g_assert_cmpint(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), ==, SQLITE_OK);
	g_assert_cmpint(sqlite3_step(statement), ==, SQLITE_ROW);
	uint64_t value = sqlite3_column_int64(statement, 0);
	sqlite3_finalize(statement);
	return value;
}

static void check_size(uint32_t size)
{
	g_autofree char *path = NULL;
	g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
	uint64_t calls;
	g_autoptr(Profile) profile = generate(size, &calls);
	uint32_t contexts = profile_context_count(profile);
	save(profile, path);

	sqlite3 *db;
	g_assert_cmpint(sqlite3_open(path, &db), ==, SQLITE_OK);
	g_assert_true(number(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
	g_assert_cmpuint(number(db, "SELECT count(*) FROM pragma_foreign_key_check"), ==, 0);
	g_assert_cmpuint(number(db, "SELECT count(*) FROM contexts"), ==, contexts);
	g_assert_cmpuint(number(db, "SELECT sum(calls) FROM contexts"), ==, calls);
	g_assert_cmpuint(number(db, "SELECT sum(calls) FROM stacks"), ==, calls);
	g_assert_cmpuint(number(db, "SELECT sum(calls) FROM functions"), ==, calls);
	g_assert_cmpuint(number(db, "SELECT (SELECT total(calls) FROM edges) + calls FROM contexts "
				    "WHERE id = 1"),
			 ==, calls);
	if (size < 5000)
		g_assert_true(number(db, "SELECT count(*) = count(DISTINCT stack) FROM stacks"));
	sqlite3_close(db);
	g_unlink(path);
}

/* Each tree's first page fills somewhere in this range, at the last row and at the one before. */
static void test_around_one_page(void)
{
	for (uint32_t size = 1; size < 480; size += size < 170 ? 13 : 1)
		check_size(size);
}

static void test_three_levels(void)
{
	check_size(200 * 1000);
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static int measure(uint32_t size, const char *path)
{
	uint64_t calls;
	g_autoptr(Profile) profile = generate(size, &calls);
	double cpu = cpu_seconds();
	printf("%u contexts made in %.3f s\n", profile_context_count(profile), cpu);
	g_autoptr(GTimer) timer = g_timer_new();
	save(profile, path);
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	printf("saved in %.3f s (%.3f s of CPU), with a peak of %ld MB\n",
	       g_timer_elapsed(timer, NULL), cpu_seconds() - cpu, usage.ru_maxrss / 1024);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 3 && g_ascii_isdigit(argv[1][0]))
		return measure(atoi(argv[1]), argv[2]);
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/scale/around-one-page", test_around_one_page);
	g_test_add_func("/scale/three-levels", test_three_levels);
	return g_test_run();
}
