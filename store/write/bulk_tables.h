/* The tables that grow with the number of contexts. */
#pragma once

#include "store/write/btree.h"
#include "store/write/stack_sums.h"

/* `root_pages` maps the name of each table and index to its page in the file. */
void bulk_tables_write(PageFile *file, GHashTable *root_pages, Profile *profile, StackSums *stacks);
