#include "store/base/tree.h"

#include "store/base/large.h"

/*
 * Siblings form a digital search tree on the bits of their labels. Unlike a hash table, that
 * touches only memory near the parent, and unlike a list it stays fast with thousands of siblings.
 */
struct TreeLinks {
	uint32_t first_child, siblings[2];
};

void tree_init(Tree *tree)
{
	*tree = (Tree){ g_new0(TreeNode, 2), g_new0(TreeLinks, 2), .capacity = 2 };
}

void tree_deinit(Tree *tree)
{
	g_free(tree->nodes);
	g_free(tree->links);
}

uint32_t tree_child(Tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t *link = &tree->links[parent].first_child;
	for (uint32_t bits = label; *link; bits >>= 1) {
		if (tree->nodes[*link].label == label)
			return *link;
		link = &tree->links[*link].siblings[bits & 1];
	}
	g_assert(tree->count < UINT32_MAX - 2);
	uint32_t node = *link = ++tree->count;
	if (node == tree->capacity) {
		tree->capacity *= 2;
		tree->nodes = large_renew(TreeNode, tree->nodes, tree->capacity);
		tree->links = large_renew(TreeLinks, tree->links, tree->capacity);
	}
	tree->nodes[node] = (TreeNode){ parent, label };
	tree->links[node] = (TreeLinks){ 0 };
	return node;
}

void tree_freeze(Tree *tree)
{
	g_clear_pointer(&tree->links, g_free);
}

uint32_t *tree_depths(const Tree *tree)
{
	uint32_t *depths = large_new0(uint32_t, tree->count + 1);
	for (uint32_t node = 1; node <= tree->count; node++)
		depths[node] = depths[tree->nodes[node].parent] + 1;
	return depths;
}

uint64_t *tree_inclusive(const Tree *tree, const uint64_t *weights)
{
	uint64_t *sums = g_memdup2(weights, (tree->count + 1) * sizeof *sums);
	for (uint32_t node = tree->count; node > 0; node--)
		sums[tree->nodes[node].parent] += sums[node];
	return sums;
}

uint32_t *tree_sizes(const Tree *tree)
{
	uint32_t *sizes = large_new0(uint32_t, tree->count + 1);
	for (uint32_t node = tree->count; node > 0; node--)
		sizes[tree->nodes[node].parent] += ++sizes[node];
	return sizes;
}

uint32_t *tree_preorder(const Tree *tree, const uint32_t *sizes)
{
	uint32_t *order = large_new0(uint32_t, tree->count);
	g_autofree uint32_t *next_child_at = large_new0(uint32_t, tree->count + 1);
	for (uint32_t node = 1; node <= tree->count; node++) {
		uint32_t *place = &next_child_at[tree->nodes[node].parent];
		order[*place] = node;
		next_child_at[node] = *place + 1;
		*place += sizes[node];
	}
	return order;
}
