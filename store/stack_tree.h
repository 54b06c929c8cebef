/*
 * Contexts merged by name: a node for each distinct chain of names, with inlined frames as nodes of
 * their own. Several profiles can go into one tree, which is how runs are compared.
 */
#pragma once

#include "store/profile_tables.h"

/* Returns the name to use for a function, which the tree frees. */
typedef char *Rename(const char *name);

typedef struct {
	Tree tree; /* labels are ids in `names` */
	Strings names;
	Rename *rename;
} StackTree;

void stack_tree_init(StackTree *stacks, Rename *rename);
void stack_tree_deinit(StackTree *stacks);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StackTree, stack_tree_deinit)

/* Returns the node of each context. The caller frees it. */
uint32_t *stack_tree_add(StackTree *stacks, const Profile *profile);

/* Sets `text` to the node's chain: root first, joined by ';'. */
void stack_tree_spell(const StackTree *stacks, uint32_t node, GString *text);

static inline const char *stack_tree_name(const StackTree *stacks, uint32_t node)
{
	return strings_text(&stacks->names, stacks->tree.nodes[node].label);
}
