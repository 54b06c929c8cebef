/* What has been learned from the instructions of one Binary, which owns it. */
#pragma once

#include "disasm/binary.h"

typedef struct Analysis Analysis;

/* Reads nothing yet. */
Analysis *analysis_new(Binary *binary);
void analysis_free(Analysis *analysis);
