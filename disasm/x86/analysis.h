/* What has been learned from the instructions of one Binary, which owns it. */
#pragma once

#include "disasm/binary.h"

/* Reads nothing yet. */
Analysis *analysis_new(void);
void analysis_free(Analysis *analysis);
