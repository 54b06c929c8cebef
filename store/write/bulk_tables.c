#include "store/write/bulk_tables.h"

#include "store/base/groups.h"
#include "store/stack_tree.h"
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

/* By context, the first context that has the same chain of names. */
static uint32_t *find_namesakes(const Profile *profile)
{
	g_auto(StackTree) stacks;
	stack_tree_init(&stacks, g_strdup);
	uint32_t *namesakes = stack_tree_add(&stacks, profile);
	tree_freeze(&stacks.tree);
	g_autofree uint32_t *first_of_node = g_new0(uint32_t, stacks.tree.count + 1);
	for (uint32_t context = 1; context <= profile->contexts.count; context++) {
		uint32_t *first = &first_of_node[namesakes[context]];
		if (!*first)
			*first = context;
		namesakes[context] = *first;
	}
	return namesakes;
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

/* By context, the number of names in its chain. */
static uint32_t *count_names(const Profile *profile)
{
	g_autofree uint32_t *inlined = g_new0(uint32_t, profile->calls.count + 1);
	for (uint32_t id = 1; id <= profile->calls.count; id++) {
		const CallRow *call = table_row(&profile->calls, id);
		const FrameRow *frame = profile_machine_frame(profile, call->site);
		while ((frame = profile_inner_frame(profile, frame)))
			inlined[id]++;
	}
	uint32_t *depths = g_new0(uint32_t, profile->contexts.count + 1);
	for (uint32_t context = 1; context <= profile->contexts.count; context++) {
		TreeNode node = profile->contexts.nodes[context];
		depths[context] = depths[node.parent] + inlined[node.label] + 1;
	}
	return depths;
}

typedef struct {
	const Profile *profile;
	const uint32_t *namesakes;
} StackKeys;

/* A context that is not the first of its chain goes to group 0, which is not written. */
static uint32_t function_of_stack(const void *data, uint32_t context)
{
	const StackKeys *keys = data;
	return keys->namesakes[context] == context ? function_of_context(keys->profile, context)
						   : 0;
}

static uint64_t *sum_namesakes(const uint64_t *weights, const uint32_t *namesakes, uint32_t count)
{
	uint64_t *sums = weights ? g_new0(uint64_t, count + 1) : NULL;
	for (uint32_t context = 1; weights && context <= count; context++)
		sums[namesakes[context]] += weights[context];
	return sums;
}

static void write_stacks(const Writer *writer, const uint32_t *namesakes)
{
	enum {
		PREFETCH_DISTANCE = 16
	};
	const Profile *profile = writer->profile;
	uint32_t count = profile->contexts.count;
	g_autofree uint64_t *calls = sum_namesakes(writer->weights[WEIGHT_CALLS], namesakes, count);
	g_autofree uint64_t *bytes = sum_namesakes(writer->weights[WEIGHT_BYTES], namesakes, count);
	g_autofree uint64_t *samples =
		sum_namesakes(writer->weights[WEIGHT_SAMPLES], namesakes, count);
	g_autofree uint32_t *depths = count_names(profile);
	g_auto(Groups) groups = groups_by_key(count, profile->functions.count, function_of_stack,
					      &(StackKeys){ profile, namesakes });

	g_autoptr(Btree) table = begin(writer, "stack", BTREE_INDEX);
	for (uint32_t function = 1; function <= profile->functions.count; function++) {
		for (uint32_t i = groups.starts[function]; i < groups.starts[function + 1]; i++) {
			uint32_t soon = groups.members[MIN(i + PREFETCH_DISTANCE, count - 1)];
			__builtin_prefetch(&depths[soon]);
			if (calls)
				__builtin_prefetch(&calls[soon]);
			uint32_t id = groups.members[i];
			if (weight_at(calls, id) || weight_at(bytes, id) || weight_at(samples, id))
				BTREE_APPEND(table, function, id, depths[id], weight_at(calls, id),
					     weight_at(bytes, id), weight_at(samples, id));
		}
	}
}

static void write_tables_by_name(const Writer *writer)
{
	g_autofree uint32_t *namesakes = find_namesakes(writer->profile);
	write_counts(writer, "point_count", &writer->profile->point_counts, namesakes);
	write_counts(writer, "thread_count", &writer->profile->thread_counts, namesakes);
	write_stacks(writer, namesakes);
}

void bulk_tables_write(PageFile *file, GHashTable *root_pages, Profile *profile)
{
	Writer writer = { file, root_pages, profile, { NULL } };
	for (Weight weight = 0; weight < WEIGHT_COUNT; weight++)
		writer.weights[weight] = profile_weights(profile, weight);
	write_contexts(&writer);
	write_context_indexes(&writer);
	write_tables_by_name(&writer);
	totals_derive_edges(profile);
	write_edges(&writer);
}
