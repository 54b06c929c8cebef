/* A forked child goes on in its parent's frames, so it needs their notes in a tree of its own. */
#pragma once

#include "tracer/space/blocks.h"

/* `sp` is that of the thread that forked. Sets errno on failure. */
bool inherit_notes(ThreadBlock *child, ThreadBlock *parent, uint64_t sp);
