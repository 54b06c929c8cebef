/* Whether the files that a core names are still the ones that ran. */
#pragma once

#include "tracer/space/space.h"

/* Leaves executable only the areas of files that are. A module that is not sets `damage`. */
void core_files_check(Space *space, GError **damage);
