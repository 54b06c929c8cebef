#include "store/base/groups.h"

#include "store/base/large.h"

Groups groups_by_key(uint32_t count, uint32_t highest_key, GroupKey *key, const void *data)
{
	Groups groups = { large_new0(uint32_t, count), g_new0(uint32_t, highest_key + 2) };
	for (uint32_t id = 1; id <= count; id++)
		groups.starts[key(data, id)]++;
	for (uint32_t k = 0; k <= highest_key; k++)
		groups.starts[k + 1] += groups.starts[k];
	/* Each entry is now its group's end. Filling from the back moves it to the start. */
	for (uint32_t id = count; id > 0; id--)
		groups.members[--groups.starts[key(data, id)]] = id;
	return groups;
}

static uint32_t parent_of(const void *nodes, uint32_t id)
{
	return ((const TreeNode *)nodes)[id].parent;
}

Groups groups_by_parent(const Tree *tree)
{
	return groups_by_key(tree->count, tree->count, parent_of, tree->nodes);
}

void groups_deinit(Groups *groups)
{
	g_free(groups->members);
	g_free(groups->starts);
}
