/* Where an answer goes: standard output, or a file that is replaced once the answer is whole. */
#pragma once

#include "store/write/draft.h"

#include <stdint.h>
#include <stdio.h>

typedef struct {
	FILE *file;
	const char *path;
	Draft *draft;
	unsigned columns; /* of a terminal; otherwise 0, and nothing is cut to fit */
	/* Escape codes, which are empty unless colour is wanted. */
	const char *bold, *figures, *plain;
} Sink;

/* `path` may be NULL, and must outlive the sink. A database is never replaced. */
Sink *sink_open(const char *path, GError **error);

/* A reader that has closed its pipe is no error. */
bool sink_finish(Sink *sink, GError **error);
void sink_free(Sink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sink, sink_free)
