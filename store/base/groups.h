/* The ids from 1 to a count, grouped by a small key in linear time. Each group is ascending. */
#pragma once

#include "store/base/tree.h"

typedef struct {
	uint32_t *members;
	uint32_t *starts; /* group k is members[starts[k]] up to members[starts[k + 1]] */
} Groups;

typedef uint32_t GroupKey(const void *data, uint32_t id);

Groups groups_by_key(uint32_t count, uint32_t highest_key, GroupKey *key, const void *data);

/* Group n holds the children of node n. */
Groups groups_by_parent(const Tree *tree);

void groups_deinit(Groups *groups);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Groups, groups_deinit)
