/* Drops what stubs know of code that has been unmapped, as other code may come to the same address.
 */
#pragma once

#include "tracer/space/space.h"

/* The mapping has been taken off the space's list. */
void unmapped_forget(Space *space, Range range);

/* Drops the hot stubs that lead into ceded code, or that are for a site in it. */
void unmapped_bypass_ceded(Space *space);
