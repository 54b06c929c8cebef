#include "store/write/bulk_tables.h"

#include "store/progress.h"
#include "store/write/totals.h"

typedef struct {
	PageFile *file;
	GHashTable *root_pages;
	const Profile *profile;
	const uint64_t *weights[WEIGHT_COUNT];
} Writer;

static Btree *begin(const Writer *writer, const char *name, BtreeKind kind)
{
	uint32_t root_page = GPOINTER_TO_UINT(g_hash_table_lookup(writer->root_pages, name));
	g_assert(root_page != 0);
	return btree_begin(writer->file, root_page, kind);
}

static int64_t id_or_null(uint32_t id)
{
	return id ? id : BTREE_NULL;
}

static int64_t weight_at(const uint64_t *weights, uint32_t id)
{
	return weights ? weights[id] : 0;
}

static void write_contexts(const Writer *writer)
{
	const Tree *tree = &writer->profile->contexts;
	g_autofree uint32_t *depths = tree_depths(tree);
	g_autoptr(Btree) table = begin(writer, "context", BTREE_ROWID_TABLE);
	for (uint32_t id = 1; id <= tree->count; id++) {
		progress_show("saving", id, tree->count);
		const CallRow *call = profile_call(writer->profile, id);
		BTREE_APPEND(table, id, id_or_null(tree->nodes[id].parent), id_or_null(call->site),
			     call->function, depths[id],
			     weight_at(writer->weights[WEIGHT_CALLS], id),
			     weight_at(writer->weights[WEIGHT_BYTES], id),
			     weight_at(writer->weights[WEIGHT_SAMPLES], id));
	}
}

/* Takes the groups. */
static void write_index(const Writer *writer, const char *name, Groups groups, uint32_t highest_key)
{
	g_autoptr(Btree) index = begin(writer, name, BTREE_INDEX);
	for (uint32_t key = 0; key <= highest_key; key++)
		for (uint32_t i = groups.starts[key]; i < groups.starts[key + 1]; i++)
			BTREE_APPEND(index, id_or_null(key), groups.members[i]);
	groups_deinit(&groups);
}

static uint32_t function_of_context(const void *profile, uint32_t context)
{
	return profile_call(profile, context)->function;
}

static void write_context_indexes(const Writer *writer)
{
	const Profile *profile = writer->profile;
	uint32_t contexts = profile->contexts.count, functions = profile->functions.count;
	write_index(writer, "context_by_parent", groups_by_parent(&profile->contexts), contexts);
	write_index(writer, "context_by_function",
		    groups_by_key(contexts, functions, function_of_context, profile), functions);
}

static void write_edges(const Writer *writer)
{
	g_autoptr(Btree) table = begin(writer, "edge", BTREE_ROWID_TABLE);
	for (uint32_t id = 1; id <= writer->profile->edges.count; id++) {
		const PairSum *edge = table_row(&writer->profile->edges, id);
		BTREE_APPEND(table, id, id_or_null(edge->first), edge->second, edge->sum);
	}
}

static void write_counts(const Writer *writer, const char *name, const Table *counts,
			 const uint32_t *namesakes)
{
	g_autoptr(Btree) table = begin(writer, name, BTREE_ROWID_TABLE);
	for (uint32_t id = 1; id <= counts->count; id++) {
		const PairSum *row = table_row(counts, id);
		BTREE_APPEND(table, id, row->first, row->second, namesakes[row->second], row->sum);
	}
}

static void write_stacks(const Writer *writer, const StackSums *stacks)
{
	enum {
		PREFETCH_DISTANCE = 16
	};
	const Groups *groups = &stacks->by_function;
	uint32_t last_member = writer->profile->contexts.count - 1;
	g_autoptr(Btree) table = begin(writer, "stack", BTREE_INDEX);
	for (uint32_t function = 1; function <= writer->profile->functions.count; function++) {
		for (uint32_t i = groups->starts[function]; i < groups->starts[function + 1]; i++) {
			uint32_t soon = groups->members[MIN(i + PREFETCH_DISTANCE, last_member)];
			__builtin_prefetch(&stacks->depths[soon]);
			if (stacks->weights[WEIGHT_CALLS])
				__builtin_prefetch(&stacks->weights[WEIGHT_CALLS][soon]);
			uint32_t id = groups->members[i];
			int64_t calls = weight_at(stacks->weights[WEIGHT_CALLS], id);
			int64_t bytes = weight_at(stacks->weights[WEIGHT_BYTES], id);
			int64_t samples = weight_at(stacks->weights[WEIGHT_SAMPLES], id);
			if (calls || bytes || samples)
				BTREE_APPEND(table, function, id, stacks->depths[id], calls, bytes,
					     samples);
		}
	}
}

void bulk_tables_write(PageFile *file, GHashTable *root_pages, Profile *profile, StackSums *stacks)
{
	Writer writer = { file, root_pages, profile, { NULL } };
	for (Weight weight = 0; weight < WEIGHT_COUNT; weight++)
		writer.weights[weight] = profile_weights(profile, weight);
	write_edges(&writer);
	write_contexts(&writer);
	write_context_indexes(&writer);

	stack_sums_wait(stacks);
	write_counts(&writer, "point_count", &profile->point_counts, stacks->namesakes);
	write_counts(&writer, "thread_count", &profile->thread_counts, stacks->namesakes);
	write_stacks(&writer, stacks);
	progress_clear();
}
