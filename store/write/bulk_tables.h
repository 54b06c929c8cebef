/* The tables that grow with the number of contexts. */
#pragma once

#include "store/profile_tables.h"
#include "store/write/btree.h"

/* `root_pages` maps the name of each table and index to its page in the file. */
void bulk_tables_write(PageFile *file, GHashTable *root_pages, Profile *profile);
